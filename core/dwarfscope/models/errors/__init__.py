"""The error models. Each gives a likelihood, and draws errors from the same distribution."""
