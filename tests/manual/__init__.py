"""What it takes to run the manual's examples: finding them, a short world, a reader's things, and checks."""
