"""The layers put together, as rules and questions see them."""
