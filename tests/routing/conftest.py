from runner.conftest import model

__all__ = ["model"]
