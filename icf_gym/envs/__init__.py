"""The rules of an episode, written once, and the two Gymnasium environments over them."""
