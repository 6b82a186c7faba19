"""The simulator as Gymnasium environments: `gymnasium.make("agentd.worlds.gym:agentd/Survival-v0")`."""

import gymnasium

for _name, _task in {"Survival": "survival", "Forest": "forest"}.items():
    gymnasium.register(
        f"agentd/{_name}-v0",
        "agentd.worlds.sim.env:SurvivalEnv",
        vector_entry_point="agentd.worlds.sim.env:SurvivalVectorEnv",
        kwargs={"task": _task},
        # The environment checks its own input, and each wrapper costs about a percent of a step.
        order_enforce=False,
        disable_env_checker=True,
    )
gymnasium.register("agentd/Build-v0", "agentd.worlds.building.env:BuildEnv")
