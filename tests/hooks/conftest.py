from hosts.conftest import chat, no_background_work

__all__ = ["chat", "no_background_work"]
