"""The links at the top of a report. They are added as it is sent, so a job's stored page holds no address."""

PLACE = "<!-- navigation -->"  # in templates/page.html; escaping keeps it out of users' text
