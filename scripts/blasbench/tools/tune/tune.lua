-- Tuning one case: a search of quick trials, a checked race of the best, and a fresh race of the
-- best of those against the default.
local core = require "blasbench.core"
local fields = require "blasbench.schema.fields"
local Search = require "blasbench.tools.tune.search"
local session = require "blasbench.run.session"
local sweep = require "blasbench.sweep.run"
local values = require "blasbench.util.values"

---@class bb.Tuned
---@field default bb.Row the heuristic's first algorithm, in the last race
---@field challenger? bb.Row the best other, in the same race
---@field outcome "winner"|"tie"|"none" the last if no algorithm is ok
---@field trials integer

local tune = {}

---A gain below this is within what another process or a warmer card changes.
local LEAST_GAIN = 0.01
local FINALISTS, MOST_HEATS = 6, 16
---Of a case's seconds. The final has the case's own budget, since its rows are kept.
local SEARCH_SHARE, HEAT_SHARE = 0.8, 0.06

---Whether a row is faster than another by more than chance.
---@param row bb.Row
---@param other bb.Row
---@param least number the share by which it must be, beyond their noise
---@return boolean
function tune.beats(row, other, least)
  if row.status ~= "ok" or other.status ~= "ok" then
    return row.status == "ok"
  end
  local noise = ((row.uncertainty or 0) ^ 2 + (other.uncertainty or 0) ^ 2) ^ 0.5
  return other.time_us > row.time_us * (1 + least + noise)
end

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
    return spelling:match "^a%d+" .. (spelling:match "%-k%-?%d+" or spelling)
  end
  for _ = 1, MOST_HEATS do
    local heat, best = {}, nil
    while ranked[place] and #heat < FINALISTS do
      heat[#heat + 1], place =
        not doubted[kind_of(ranked[place])] and ranked[place] or nil, place + 1
    end
    for _, row in ipairs(heat[1] and race(heat) or {}) do
      doubted[kind_of(row.algo)] = row.status == "wrong"
      if row.status == "ok" and (not best or row.time_us < best.time_us) then
        best = row
      end
    end
    if best then
      return best.algo
    end
  end
  return nil
end

---@param ranked string[] other algorithms than the default, the fastest first
---@param race fun(algos: string[]): bb.Row[] checks them, and times them in alternation
---@return bb.Tuned
function tune.decide(ranked, race)
  local default, challenger = table.unpack(race { "h1", best_of(ranked, race) })
  local wins = challenger and tune.beats(challenger, default, LEAST_GAIN)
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
    return rows[#algos] and rows or core.fail("tuning ended at " .. session.run.halted)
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
    core.refuse "tune takes a sweep's table, and the seconds for each case, above 0"
  elseif settings.no_check or spec.check == false then
    core.refuse "a winner must pass its check, so tuning cannot do without one"
  elseif settings.resume or settings.shard or settings.dry_run then
    core.refuse "a search has no --resume, --shard or --dry-run"
  end
  local planned, found = sweep.plan(values.merge({ routine = "gemm" }, spec, { algo = "h1" })), {}
  for _, row in ipairs(planned) do
    if row.routine ~= "gemm" or row.impl ~= "cublaslt" or row.mode == "untimed" then
      core.refuse "only a timed gemm of cuBLASLt, on a GPU, has algorithms to tune"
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
