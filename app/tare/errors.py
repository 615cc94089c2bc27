"""Errors whose message is written for the user."""


class InputError(ValueError):
    """Something that the user gave is wrong. Each problem says where it is and how to put it right."""

    def __init__(self, *problems: str) -> None:
        super().__init__("\n".join(problems))
        self.problems = problems


class StanError(RuntimeError):
    """Stan could not do its work. The message says why."""


class SetupError(StanError):
    """CmdStan could not be installed, or a model could not be compiled. Trying again is safe."""
