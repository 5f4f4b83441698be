"""A job is a plain function. Its input arrives as arguments, and what it returns is stored."""


def hello(name: str = "world") -> dict[str, str]:
    print(f"Hello, {name}!")
    return {"greeted": name}
