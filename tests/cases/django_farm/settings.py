AUTH_USER_MODEL = "farm.Keeper"
