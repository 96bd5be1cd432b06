"""From a context to a batch of points: maximizing an acquisition, over the whole space or in a trust region."""
