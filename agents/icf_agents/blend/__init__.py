"""The `blend` agent. docs/blend.md describes it."""

from icf_agents.blend.agent import Blend as Blend
