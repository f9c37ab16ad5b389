from cardrl.agents import *
from cardrl.agents.seating import choose
from cardrl.envs.aec import CardEnv as env
from cardrl.envs.batch import Batch as batch
from cardrl.errors import *
