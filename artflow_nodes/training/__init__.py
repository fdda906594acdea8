"""Training and evaluation. Styling never imports this package."""
