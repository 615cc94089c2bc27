"""What every page shares: the app factory, middleware, templating, forms and static files."""
