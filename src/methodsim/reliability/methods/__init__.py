"""The study's methods. Each learns from the training rows alone and predicts the test rows."""
