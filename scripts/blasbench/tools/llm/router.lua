-- Sends tokens to experts at random, as a router does whose load is balanced on average.
local core = require "blasbench.core"

local router = {}

---This many choices of an expert take a few seconds.
local MAX_CHOICES = 1 << 25

---Returns how many tokens each expert gets. A token goes to `per_token` different experts.
---@param experts bb.Experts
---@param tokens integer
---@param seed integer
---@return integer[]
function router.token_counts(experts, tokens, seed)
  if tokens * experts.per_token > MAX_CHOICES then
    local max_tokens = MAX_CHOICES // experts.per_token
    core.usage_error(("the router of this model takes at most %d tokens"):format(max_tokens))
  end
  local counts, order = {}, {}
  for expert = 1, experts.count do
    counts[expert], order[expert] = 0, expert
  end
  -- This is a linear congruential generator with Knuth's constants. math.random is the script's.
  local state = core.hash("router", seed)
  for _ = 1, tokens do
    -- These are the first steps of a Fisher-Yates shuffle.
    for choice = 1, experts.per_token do
      state = state * 6364136223846793005 + 1442695040888963407
      local other = choice + (state >> 33) % (experts.count - choice + 1)
      order[choice], order[other] = order[other], order[choice]
      counts[order[choice]] = counts[order[choice]] + 1
    end
  end
  return counts
end

return router
