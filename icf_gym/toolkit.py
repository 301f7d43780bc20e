"""Parts for writing agents, beyond those in `icf_gym` and `icf_gym.models`. docs/api.md lists them."""

from icf_gym.agent.belief import with_model as with_model
from icf_gym.agent.registry import construct as construct
from icf_gym.agent.registry import name_of as name_of
from icf_gym.agent.turn import ChangedTurn as ChangedTurn
from icf_gym.data.catalogue import Catalogue as Catalogue
from icf_gym.data.periods import in_second_period as in_second_period
from icf_gym.envs.base import cores_of as cores_of
from icf_gym.envs.boredom import Genres as Genres
from icf_gym.envs.boredom import RecentGenres as RecentGenres
from icf_gym.envs.boredom import genre_flags as genre_flags
from icf_gym.envs.handover import Handover as Handover
from icf_gym.envs.observations import PerStep as PerStep
from icf_gym.envs.observations import answer_code as answer_code
from icf_gym.envs.truth import Drift as Drift
from icf_gym.errors import check_choice as check_choice
from icf_gym.errors import check_integer as check_integer
from icf_gym.errors import check_number as check_number
from icf_gym.errors import check_positive as check_positive
from icf_gym.errors import needs_extra as needs_extra
from icf_gym.isolation import seeded as seeded
from icf_gym.overriding import inherits as inherits
from icf_gym.progress import progress_bar as progress_bar
from icf_gym.wrappers.base import PerUserWrapper as PerUserWrapper
from icf_gym.wrappers.belief_features import UserFeatures as UserFeatures
from icf_gym.wrappers.belief_features import answers_in as answers_in
from icf_gym.wrappers.belief_features import past_in as past_in
