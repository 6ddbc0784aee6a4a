"""The model gateway: a front end of the hook that an app reaches by changing its base URL."""
