"""Profiles the mixed precision of PyTorch and PaddlePaddle jobs."""
