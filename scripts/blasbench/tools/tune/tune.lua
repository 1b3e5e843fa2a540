-- Tunes a GEMM in three steps. A search ranks many algorithms in quick trials. A shortlist of the
-- fastest is then checked and timed. In the final comparison, the best of the shortlist and the
-- default are checked and timed again.
local axes = require "blasbench.rows.axes"
local core = require "blasbench.core"
local fields = require "blasbench.schema.fields"
local invariant = require "blasbench.tools.tune.invariant"
local lt_case = require "blasbench.tools.tune.lt_case"
local Search = require "blasbench.tools.tune.search"
local session = require "blasbench.run.session"
local statistics = require "blasbench.rows.statistics"
local sweep = require "blasbench.sweep.run"
local values = require "blasbench.util.values"

---@class bb.Tuned
---@field default bb.Row The heuristic's first algorithm, in the final comparison.
---@field challenger? bb.Row The best other algorithm, in the same comparison.
---@field outcome "winner"|"tie"|"none" It is "none" if no algorithm is ok.
---@field trials? integer The number of algorithms that ran, unless an earlier process ran them.

---Checks some algorithms, times them interleaved, and returns a row for each.
---@alias bb.MeasureGroup fun(algos: string[]): bb.Row[]

local tune = {}

---Another process or a warmer GPU can change a time by this fraction, so a gain must be larger.
local MIN_GAIN = 0.01
local SHORTLIST_LENGTH, MAX_SHORTLISTS = 6, 16
---The fractions of a case's seconds that go to the search and to a shortlist. The final comparison
---uses the case's own budget, because its rows are recorded.
local SEARCH_FRACTION, SHORTLIST_FRACTION = 0.8, 0.06

---A shortlist has no algorithm that took this many times as long as its first.
local MAX_SLOWDOWN = 1.5
---In a shortlist, a sustained load lasts this fraction of the case's `seconds`.
local SHORT_LOAD_FRACTION = 0.2
---The GPU settles for up to this many seconds before the shortlist's loads, and before the last.
local SETTLING_SECONDS = 2
---About this many calls are the least in which an algorithm is checked and timed.
local MIN_CALLS = 12

---A call's part of the time for all is at least and at most this multiple of the mean.
local MIN_TIME_FACTOR, MAX_TIME_FACTOR = 0.1, 4

---Returns the algorithms of the next shortlist, and the position in `ranked` after them.
---@param ranked string[]
---@param position integer
---@param times table<string, number>
---@param is_wanted? fun(spelling: string): boolean
---@return string[]
---@return integer
local function next_shortlist(ranked, position, times, is_wanted)
  local shortlist = {}
  while ranked[position] and #shortlist < SHORTLIST_LENGTH do
    local spelling = ranked[position]
    if times[shortlist[1]] and times[spelling] > MAX_SLOWDOWN * times[shortlist[1]] then
      break
    elseif not is_wanted or is_wanted(spelling) then
      table.insert(shortlist, spelling)
    end
    position = position + 1
  end
  return shortlist, position
end

---Returns a name that algorithms share if they are of one family and split the sum equally often.
---An algorithm without split-K shares its name with no other.
---@param spelling string
---@return string
local function split_class(spelling)
  local settings = core.parse_algo(spelling)
  if settings.splits == 1 then
    return spelling
  end
  return assert(core.spell_algo { id = settings.id, splits = settings.splits })
end

---The best of many trials was also the luckiest, and may be fast because it is wrong. So the first
---few algorithms are checked and timed again. If none is correct, the next few follow, without
---those that split the sum in the same way as a wrong one.
---@param ranked string[]
---@param measure_group bb.MeasureGroup
---@param times table<string, number>
---@param is_allowed? fun(spelling: string): boolean
---@return string?
local function choose_challenger(ranked, measure_group, times, is_allowed)
  local is_suspect, position = {}, 1
  for _ = 1, MAX_SHORTLISTS do
    local shortlist
    shortlist, position = next_shortlist(ranked, position, times, function(spelling)
      return not is_suspect[split_class(spelling)] and (not is_allowed or is_allowed(spelling))
    end)
    if not shortlist[1] then
      return nil
    end
    local correct = {}
    for _, row in ipairs(measure_group(shortlist)) do
      if row.status == "wrong" then
        is_suspect[split_class(row.algo)] = true
      elseif row.status == "ok" then
        table.insert(correct, { row })
      end
    end
    if correct[1] then
      return correct[statistics.fastest(correct)][1].algo
    end
  end
  return nil
end

---Chooses a challenger, and compares it with the default.
---@param ranked string[] The algorithms other than the default, fastest first.
---@param measure_group bb.MeasureGroup
---@param times? table<string, number> Their times in the search.
---@param is_allowed? fun(spelling: string): boolean The best that passes wins, however slow it is.
---@return bb.Tuned
function tune.decide(ranked, measure_group, times, is_allowed)
  local chosen = choose_challenger(ranked, measure_group, times or {}, is_allowed)
  local rows = measure_group { "h1", chosen }
  local default, challenger = rows[1], rows[2]
  local outcome = "none"
  if is_allowed then
    outcome = challenger and challenger.status == "ok" and "winner" or "none"
  elseif challenger and statistics.is_faster(challenger, default, MIN_GAIN) then
    outcome = "winner"
  elseif default.status == "ok" then
    outcome = "tie"
  end
  default.tuned = "default"
  if challenger then
    challenger.tuned = outcome == "winner" and "winner" or "tie"
  end
  return { default = default, challenger = challenger, outcome = outcome, trials = #ranked + 1 }
end

---Says how long the shortlist and the final comparison will take, if that is more than the search.
---@param row bb.Row
---@param seconds number The time for the search.
---@param ranked string[]
---@param times table<string, number>
---@param default_us number
local function notice_slow_calls(row, seconds, ranked, times, default_us)
  local total_us = default_us + (times[ranked[1]] or 0)
  for _, spelling in ipairs((next_shortlist(ranked, 1, times))) do
    total_us = total_us + times[spelling]
  end
  local more_seconds = MIN_CALLS * total_us / 1e6
  if more_seconds > seconds then
    local message = "%s has slow calls, so comparing its best algorithms takes about %d s more"
    session.notice(message:format(fields.summary(row), math.ceil(more_seconds)))
  end
end

---Says how long a tuning will take, if it has sustained loads. They cannot fit into its time.
---@param planned bb.Row[]
---@param seconds number
local function notice_sustained_loads(planned, seconds)
  local load_seconds = 0
  for _, row in ipairs(planned) do
    if row.seconds then
      local loads = SHORTLIST_LENGTH * SHORT_LOAD_FRACTION + 2
      load_seconds = load_seconds + loads * row.seconds + 2 * SETTLING_SECONDS
    end
  end
  if load_seconds > 0 then
    local message = "with its sustained loads, this takes up to about %d s; --seconds shortens them"
    session.notice(message:format(math.ceil(#planned * seconds + load_seconds)))
  end
end

---@param row bb.Row A planned row.
---@param overrides table<string, any>
---@return bb.Results
local function measure(row, overrides)
  local spec = values.merge(fields.spec_of(row), overrides, { record = false })
  if overrides.mode then
    -- These keys belong to the case's own mode.
    spec.precision, spec.budget, spec.seconds, spec.recheck = nil, nil, nil, nil
    spec.warmup, spec.repeats = nil, nil
  end
  return sweep.all(spec)
end

---Divides the time for all the calls by the time that each takes in the application.
---@param weights number[] Each call's count times its time.
---@param mean_seconds number
---@return number[]
function tune.divide_time(weights, mean_seconds)
  local total, seconds = 0, {}
  for _, weight in ipairs(weights) do
    total = total + weight
  end
  for index, weight in ipairs(weights) do
    local share = total > 0 and weight / total or 1 / #weights
    local factor = MIN_TIME_FACTOR + (1 - MIN_TIME_FACTOR) * share * #weights
    seconds[index] = mean_seconds * math.min(factor, MAX_TIME_FACTOR)
  end
  return seconds
end

---Cases that have no `count` are not from an application, and all get the same time.
---@param planned bb.Row[]
---@param mean_seconds number
---@return number[]
local function seconds_for(planned, mean_seconds)
  local weights, has_counts = {}, planned[2] and axes.any_row_has(planned, "count")
  for index, row in ipairs(planned) do
    local trial = has_counts and measure(row, { mode = "quick", check = false })[1]
    weights[index] = trial and (row.count or 1) * (trial.time_us or 0) or 0
  end
  return tune.divide_time(weights, mean_seconds)
end

---The classic API may do better than the heuristic's first algorithm, with a kernel of its own. So
---where the application calls it, a winner must be faster than that too.
---@param tuned bb.Tuned
---@param original bb.Row A planned row.
local function compare_with_classic_call(tuned, original)
  local winner = tuned.outcome == "winner" and tuned.challenger
  if not winner or original.impl ~= "cublas" then
    return
  end
  local classic = measure(original, {})[1]
  if classic and not statistics.is_faster(winner, classic, MIN_GAIN) then
    tuned.outcome, winner.tuned = "tie", "tie"
  end
end

---Returns what a search of this row needs from the library and the clock.
---@param row bb.Row A planned row.
---@param seconds number
---@return bb.SearchEnv
local function search_env(row, seconds)
  local deadline = core.now() + seconds
  local device = session.device(row.device)
  return {
    row = row,
    sm_count = device:info().processors,
    families = core.families(row, device),
    accept = function(algos)
      local _, full_spellings = core.algorithms(row, device, algos)
      return full_spellings
    end,
    time = function(algos)
      local times = {}
      for index, trial in ipairs(measure(row, { algo = algos, mode = "quick", check = false })) do
        times[index] = trial.time_us or math.huge
      end
      return times
    end,
    seconds_left = function()
      if session.run.halted then
        return 0
      end
      return deadline - core.now()
    end,
  }
end

---@param row bb.Row A planned row.
---@param seconds number
---@param has_same_bits? fun(spelling: string): boolean The test of an invariant tuning.
---@return bb.Tuned
local function tune_row(row, seconds, has_same_bits)
  local searched = has_same_bits and values.merge(row, { reduction = "none" }) or row
  local ranked, trial_times, default_us =
    Search.run(search_env(searched, SEARCH_FRACTION * seconds), has_same_bits ~= nil)
  notice_slow_calls(row, seconds, ranked, trial_times, default_us)
  local shortened = {
    budget = row.budget and math.min(row.budget, SHORTLIST_FRACTION * seconds / SHORTLIST_LENGTH),
    seconds = row.seconds and SHORT_LOAD_FRACTION * row.seconds,
  }
  return tune.decide(ranked, function(algos)
    local is_final = algos[1] == "h1"
    local rows = measure(row, values.merge(is_final and {} or shortened, { algo = algos }))
    if not rows[#algos] then
      core.runtime_error("tuning ended at " .. session.run.halted)
    end
    return rows
  end, trial_times, has_same_bits)
end

---With --keep-going, returns the outcome of a case that an earlier worker has tuned.
---@param planned bb.Row
---@return bb.Tuned?
local function tuned_earlier(planned)
  local task = session.run.task
  local default = task and task:take(planned, "row")
  if not task or not default then
    return nil
  end
  local tuned = { default = default, outcome = default.status == "ok" and "tie" or "none" }
  for index, row in ipairs(task.rows) do
    local following = row == default and task.rows[index + 1]
    if following and (following.tuned == "winner" or following.tuned == "tie") then
      tuned.challenger = task:take(following, "row")
      tuned.outcome = following.tuned == "winner" and "winner" or tuned.outcome
    end
  end
  return tuned
end

---Returns the cases of a sweep as they will be tuned.
---@param spec bb.Sweep
---@return table<string, any>[] cases For cuBLASLt.
---@return bb.Row[] originals The same cases as the sweep plans them.
function tune.cases(spec)
  local given = values.merge({ routine = "gemm", impl = "cublaslt" }, spec)
  given.algo = nil
  local cases, originals = {}, sweep.plan(given)
  for index, row in ipairs(originals) do
    local case = lt_case.of(row)
    if not case or row.mode == "untimed" then
      local message = "%s cannot be tuned: that takes a plain or strided GEMM, timed on a GPU"
      core.usage_error(message:format(fields.summary(row)))
    end
    cases[index] = case
  end
  return cases, originals
end

---Tunes every case of a sweep, and records the final comparison of each. Each result has `outcome`,
---`default`, `challenger` and `trials`. The options may be `{ invariant = true }`.
---@param spec bb.Sweep
---@param seconds? number The mean time for a case. The default is 2.
---@param options? { invariant?: boolean }
---@return bb.Tuned[]
function tune.all(spec, seconds, options)
  local settings = session.run.settings
  seconds = seconds or 2
  if type(spec) ~= "table" or type(seconds) ~= "number" or not (seconds > 0 and seconds < 1e6) then
    core.usage_error "tune takes a sweep's table, and the seconds for each case, above 0"
  elseif settings.no_check or spec.check == false then
    core.usage_error "a winner must pass its check, so tuning cannot do without one"
  elseif settings.resume or settings.shard or settings.dry_run then
    core.usage_error "a search has no --resume, --shard or --dry-run"
  end
  local cases, originals = tune.cases(spec)
  local planned = {}
  for index, case in ipairs(cases) do
    planned[index] = sweep.plan(case)[1]
  end
  local is_invariant = type(options) == "table" and options.invariant
  local bit_tests = is_invariant and invariant.tests_for(planned) or {}
  local is_recorded = spec.record ~= false
  sweep.prepare(planned, is_recorded)
  notice_sustained_loads(planned, seconds)
  local results, seconds_of_case = {}, seconds_for(planned, seconds)
  for index, row in ipairs(planned) do
    local earlier = is_recorded and tuned_earlier(row)
    local tuned = earlier or tune_row(row, seconds_of_case[index], bit_tests[row])
    if not earlier and not is_invariant then
      compare_with_classic_call(tuned, originals[index])
    end
    results[index] = tuned
    for _, final_row in ipairs { tuned.default, tuned.challenger } do
      if earlier then
        session.keep(final_row, "row")
      elseif is_recorded then
        final_row.cases_left = index < #planned and #planned - index or nil
        session.save(final_row)
      end
    end
  end
  if is_invariant then
    invariant.confirm(results)
  end
  return results
end

return tune
