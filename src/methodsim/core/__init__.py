"""What a study is, and what every layer shares: settings, designs, seeds, errors and files."""
