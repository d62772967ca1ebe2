"""What happens to every request on its way to a route, and back."""
