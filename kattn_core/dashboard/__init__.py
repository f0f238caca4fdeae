"""What the pages share: the server and its login, state, widgets and views."""
