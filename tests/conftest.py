pytest_plugins = ["support.browser", "support.plants"]
