"""Record what a model serves, receive the outcomes, and measure how it has performed."""
