"""What the building skills share during an episode."""

from agentd.skills.agent import Agent
from agentd.skills.building.footing import Footing
from agentd.skills.building.project import Project
from agentd.skills.registry import Failed


class Works:
    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._project: Project | None = None
        self._footing: Footing | None = None
        agent.follow(self._follow)

    def start(self, project: Project) -> None:
        self._project, self._footing = project, None

    @property
    def project(self) -> Project:
        if self._project is None:
            raise Failed("there is no blueprint yet; put a survey node before this one")
        return self._project

    @property
    def footing(self) -> Footing:
        if self._footing is None or self._footing.surprises != self.project.surprises:
            self._footing = Footing(self.project)
        return self._footing

    def forget_footing(self) -> None:
        self._footing = None

    def _follow(self) -> None:
        elsewhere = self._agent.last_action.get("build") in ("scout", "claim")
        if self._project and not elsewhere and self._project.target.shape == self._agent.site.grid.shape:
            self._project.follow()
        else:
            self._project = None
