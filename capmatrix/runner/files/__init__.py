"""Test files that people write or `generate` makes: .ptx and .ll."""
