"""The `blend` agent. docs/time.md describes it."""

from icf_agents.blend.agent import Blend as Blend
