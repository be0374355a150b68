from django.apps import AppConfig


class Barn(AppConfig):
    name = "barn"
    label = "farm"
