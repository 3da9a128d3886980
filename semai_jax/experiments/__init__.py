"""From a config to a trained model: tasks, data, evaluation and restoring."""
