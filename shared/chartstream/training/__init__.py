"""Train the tagger in torch and write bundles. Inference code never imports this package."""
