from evalplatform.fields import Line, Text
from evalplatform.teams.models import ProjectOwned


class Persona(ProjectOwned):
    display_name = Line("name")
    description = Text()

    def __str__(self) -> str:
        return self.display_name
