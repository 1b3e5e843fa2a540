-- Tuning one case: a search of quick trials, a checked race of the best, and a fresh race of the
-- best of those against the default.
local catalog = require "blasbench.schema.catalog"
local core = require "blasbench.core"
local fields = require "blasbench.schema.fields"
local Search = require "blasbench.tools.tune.search"
local session = require "blasbench.run.session"
local statistics = require "blasbench.rows.statistics"
local sweep = require "blasbench.sweep.run"
local values = require "blasbench.util.values"

---@class bb.Tuned
---@field default bb.Row the heuristic's first algorithm, in the last race
---@field challenger? bb.Row the best other, in the same race
---@field outcome "winner"|"tie"|"none" the last if no algorithm is ok
---@field trials integer

local tune = {}

---A gain below this is within what another process or a warmer card changes.
local MIN_GAIN = 0.01
local FINALISTS, MAX_HEATS = 6, 16
---Of a case's seconds. The final has the case's own budget, since its rows are kept.
local SEARCH_SHARE, HEAT_SHARE = 0.8, 0.06

---The best of many trials was also the luckiest, and may be fast because it is wrong. So the first
---few are checked and raced. If none is right the next few are, less those that split the sum as
---one that was wrong.
---@param ranked string[]
---@param race fun(algos: string[]): bb.Row[]
---@return string?
local function best_of(ranked, race)
  local doubted, place = {}, 1
  ---@param spelling string
  ---@return string
  local function kind_of(spelling)
    local settings = core.parse_algo(spelling)
    if settings.splits == 1 then
      return spelling
    end
    return core.spell_algo { id = settings.id, splits = settings.splits } --[[@as string]]
  end
  for _ = 1, MAX_HEATS do
    local heat, right = {}, {}
    while ranked[place] and #heat < FINALISTS do
      heat[#heat + 1], place =
        not doubted[kind_of(ranked[place])] and ranked[place] or nil, place + 1
    end
    for _, row in ipairs(heat[1] and race(heat) or {}) do
      doubted[kind_of(row.algo)] = row.status == "wrong"
      if row.status == "ok" then
        table.insert(right, { row })
      end
    end
    if right[1] then
      return right[statistics.fastest(right)][1].algo
    end
  end
  return nil
end

---@param ranked string[] other algorithms than the default, the fastest first
---@param race fun(algos: string[]): bb.Row[] checks them, and times them in alternation
---@return bb.Tuned
function tune.decide(ranked, race)
  local default, challenger = table.unpack(race { "h1", best_of(ranked, race) })
  local wins = challenger and statistics.is_faster(challenger, default, MIN_GAIN)
  local outcome = wins and "winner" or default.status == "ok" and "tie" or "none"
  default.tuned = "default"
  if challenger then
    challenger.tuned = wins and "winner" or "tie"
  end
  return { default = default, challenger = challenger, outcome = outcome, trials = #ranked + 1 }
end

---@param row bb.Row planned
---@param seconds number
---@return bb.Tuned
local function tune_row(row, seconds)
  local start, device = core.now(), session.device(row.device)
  local case = fields.spec_of(row)
  ---@param algos string[]
  ---@param how table<string, any>
  ---@return bb.Results
  local function measure(algos, how)
    local spec = values.merge(case, how, { algo = algos, record = false })
    if how.mode then
      spec.precision, spec.budget, spec.seconds, spec.recheck = nil, nil, nil, nil
    end
    return sweep.all(spec)
  end
  local ranked = Search.run {
    row = row,
    processors = device:info().processors,
    families = core.families(row, device),
    accept = function(algos)
      return select(2, core.algorithms(row, device, algos))
    end,
    time = function(algos)
      local times = {}
      for index, trial in ipairs(measure(algos, { mode = "quick", check = false })) do
        times[index] = trial.time_us or math.huge
      end
      return times
    end,
    left = function()
      return session.run.halted and 0 or start + SEARCH_SHARE * seconds - core.now()
    end,
  }
  return tune.decide(ranked, function(algos)
    local share = algos[1] ~= "h1" and HEAT_SHARE * seconds / FINALISTS or math.huge
    local rows = measure(algos, { budget = case.budget and math.min(case.budget, share) })
    return rows[#algos] and rows or core.runtime_error("tuning ended at " .. session.run.halted)
  end)
end

---Tunes every case that a description stands for, and records the last race of each.
---@param spec bb.Sweep
---@param seconds? number for each; 2 unless given
---@return bb.Tuned[]
function tune.all(spec, seconds)
  local settings = session.run.settings
  seconds = seconds or 2
  if type(spec) ~= "table" or type(seconds) ~= "number" or not (seconds > 0 and seconds < 1e6) then
    core.usage_error "tune takes a sweep's table, and the seconds for each case, above 0"
  elseif settings.no_check or spec.check == false then
    core.usage_error "a winner must pass its check, so tuning cannot do without one"
  elseif settings.resume or settings.shard or settings.dry_run then
    core.usage_error "a search has no --resume, --shard or --dry-run"
  end
  local planned, found = sweep.plan(values.merge({ routine = "gemm" }, spec, { algo = "h1" })), {}
  for _, row in ipairs(planned) do
    local is_tunable = catalog.routine(row.routine).has_algorithms
      and row.impl == catalog.capabilities(row.device).tunable_impl
    if not is_tunable or row.mode == "untimed" then
      core.usage_error "only a timed gemm of cuBLASLt, on a GPU, has algorithms to tune"
    end
  end
  sweep.prepare(planned, spec.record ~= false)
  for index, row in ipairs(planned) do
    found[index] = tune_row(row, seconds)
    local race = { found[index].default, found[index].challenger }
    for _, ended in ipairs(spec.record ~= false and race or {}) do
      ended.cases_left = index < #planned and #planned - index or nil
      session.save(ended)
    end
  end
  return found
end

return tune
