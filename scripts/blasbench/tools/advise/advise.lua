-- Advice on an application's calls: each nearby choice is tried, and those that gain are reported.
local axes = require "blasbench.rows.axes"
local catalog = require "blasbench.schema.catalog"
local changes = require "blasbench.tools.advise.rewrites"
local core = require "blasbench.core"
local fields = require "blasbench.schema.fields"
local Results = require "blasbench.results.results"
local session = require "blasbench.run.session"
local statistics = require "blasbench.rows.statistics"
local sweep = require "blasbench.sweep.run"
local text = require "blasbench.util.text"
local tune = require "blasbench.tools.tune.tune"
local values = require "blasbench.util.values"

---A call of the application, and what has been measured of it.
---@class bb.AdvisedCall
---@field number integer
---@field row bb.Row
---@field case table<string, any>
---@field summary string
---@field matters boolean

---@alias bb.Effect { subject: bb.AdvisedCall, before: number, after: number }

---@class bb.Outcome
---@field name string
---@field how string
---@field saved number
---@field effects bb.Effect[]
---@field shared? boolean

local advise = {}

---The calls that matter are the first 16, but for those under 1% once 90% of the time is covered.
local MIN_SHARE, COVERED_SHARE, MAX_CALLS = 0.01, 0.9, 16
local MIN_GAIN = 0.03
---A change is tried on at most so many calls. The lesser ones beyond are taken not to change.
local MAX_TOUCHED = 256

---@param case table<string, any>
---@param how? table<string, any>
---@return bb.Row? nil if that is no valid call
local function measure(case, how)
  if not core.plan(case) then
    return nil
  end
  return sweep.all(values.merge(case, how or {}, { record = false }))[1]
end

---Times a call and its changed form twice each, in turn, and takes the less favourable of each.
---@param subject bb.AdvisedCall
---@param changed table<string, any>
---@return bb.Effect? nil unless the changed call is right
local function confirm(subject, changed)
  local old_rows, new_rows = {}, {}
  for round = 1, 2 do
    local old, new =
      measure(subject.case, { check = false }), measure(changed, { check = round == 1 })
    if not (old and new and old.status == "ok" and new.status == "ok") then
      return nil
    end
    old_rows[round], new_rows[round] = old, new
  end
  local before = statistics.time_range(old_rows)
  local _, after = statistics.time_range(new_rows)
  return { subject = subject, before = before, after = after }
end

---@param effect bb.Effect
---@return boolean
local function gains(effect)
  return statistics.verdict(statistics.estimate(effect.after / effect.before), MIN_GAIN) == "faster"
end

---@param effects bb.Effect[]
---@param name string
---@param how string
---@return bb.Outcome? nil unless they gain enough together
local function outcome_of(effects, name, how)
  local saved, counts = 0, false
  for _, effect in ipairs(effects) do
    saved = saved + (effect.subject.row.count or 1) * (effect.before - effect.after)
    counts = counts or effect.subject.matters and gains(effect)
  end
  return counts and saved > 0 and { name = name, how = how, saved = saved, effects = effects }
    or nil
end

---@param change bb.Change
---@param subjects bb.AdvisedCall[]
---@return bb.Outcome?
local function try(change, subjects)
  local touched, promising, effects = {}, false, {}
  for _, subject in ipairs(subjects) do
    local changed = #touched < MAX_TOUCHED and change.apply(subject.case)
    touched[#touched + 1] = changed and { subject, changed } or nil
    if changed and subject.matters and not promising then
      local trial = measure(changed, { check = false })
      promising = trial ~= nil and statistics.is_faster(trial, subject.row, MIN_GAIN / 2)
    end
  end
  for _, pair in ipairs(promising and touched or {}) do
    local effect = confirm(pair[1], pair[2])
    if change.shared and not effect then
      return nil
    end
    effects[#effects + 1] = effect and (change.shared or gains(effect)) and effect or nil
  end
  local more = (" Only the first %d such calls were measured."):format(MAX_TOUCHED)
  local how = change.how .. (#touched == MAX_TOUCHED and more or "")
  local outcome = outcome_of(effects, change.name, how)
  return outcome and values.merge(outcome, { shared = change.shared })
end

---The same product, as cuBLASLt would be asked for it.
---@param case table<string, any>
---@param impl string
---@return table<string, any>
local function through_lt(case, impl)
  local changed = values.merge(case, { routine = "gemm", impl = impl })
  changed.algo, changed.int64, changed.atomics = nil, nil, nil
  if changed.math == "tf32" and changed.compute == "f32" and changed.atype == "f32" then
    changed.compute, changed.type = "tf32", "tf32"
  end
  changed.math = changed.math ~= "tf32" and changed.math or nil
  return changed
end

---@param subject bb.AdvisedCall
---@param seconds number
---@return bb.Outcome?
local function try_tuning(subject, seconds)
  local impl = catalog.capabilities(subject.case.device).tunable_impl
  if seconds <= 0 or not impl or subject.row.routine:find "^gemm3?m?batched" then
    return nil
  end
  local case = through_lt(subject.case, impl)
  local found = core.plan(case) and tune.all(values.merge(case, { record = false }), seconds)[1]
  if not found or found.outcome ~= "winner" then
    return nil
  end
  case.algo = found.challenger.algo
  local how = "PyTorch cannot be told this. An extension that calls cublasLtMatmul can use algo=%s "
    .. "(%s). For its C, run blasbench tune with this call's keys and --out tuned.jsonl, and then "
    .. "blasbench tune --code tuned.jsonl."
  return outcome_of(
    { confirm(subject, case) },
    "another algorithm for call " .. subject.number,
    how:format(case.algo, found.challenger.algorithm)
  )
end

---@param rows bb.Row[]
---@return bb.AdvisedCall[] the GEMMs that are right
---@return number total microseconds of all rows
local function subjects_of(rows)
  local subjects, total, covered, summaries = {}, 0, 0, axes.summaries(rows)
  for _, row in ipairs(rows) do
    total = total + (row.count or 1) * (row.time_us or 0)
  end
  for number, row in ipairs(rows) do
    local share = (row.count or 1) * (row.time_us or 0) / total
    if share > 0 and row.routine:find "gemm" and not row.group_count then
      subjects[#subjects + 1] = {
        number = number, row = row, case = fields.spec_of(row), summary = summaries[number],
        matters = (share >= MIN_SHARE or covered < COVERED_SHARE) and #subjects < MAX_CALLS,
      }
    end
    covered = covered + share
  end
  return subjects, total
end

---The time that is left when the outcomes are taken in order, with at most one for a call. One that
---cannot be made in some calls alone is taken whole, with its losses, or not at all.
---@param outcomes bb.Outcome[]
---@param total number
---@return number
function advise.time_left(outcomes, total)
  local taken = {}
  for _, outcome in ipairs(outcomes) do
    local is_free = true
    for _, effect in ipairs(outcome.shared and outcome.effects or {}) do
      is_free = is_free and not taken[effect.subject]
    end
    for _, effect in ipairs(is_free and outcome.effects or {}) do
      local row = effect.subject.row
      local saved = (row.count or 1) * row.time_us * (1 - effect.after / effect.before)
      total, taken[effect.subject] = total - (taken[effect.subject] and 0 or saved), true
    end
  end
  return total
end

---Of changes that exclude each other, only the one that saves most is kept.
---@param subjects bb.AdvisedCall[]
---@param seconds number
---@return bb.Outcome[]
local function outcomes_for(subjects, seconds)
  local cases, numbers, outcomes, place = {}, {}, {}, {}
  for _, subject in ipairs(subjects) do
    if subject.matters then
      cases[#cases + 1], numbers[#numbers + 1] = subject.case, subject.number
    end
  end
  for _, change in ipairs(changes.for_cases(cases, numbers)) do
    local outcome, group = try(change, subjects), change.group or change.name
    place[group] = place[group] or outcome and #outcomes + 1
    local rival = outcomes[place[group]]
    if outcome and (not rival or outcome.saved > rival.saved) then
      outcomes[place[group]] = outcome
    end
  end
  for _, subject in ipairs(subjects) do
    outcomes[#outcomes + 1] = subject.matters and try_tuning(subject, seconds) or nil
  end
  table.sort(outcomes, function(a, b)
    return a.saved > b.saved
  end)
  return outcomes
end

---@param rows bb.Row[] measured ones, with their `count`, from the largest share of the time down
---@param how? { tune?: number } seconds of tuning for each call; 1 unless given
---@return bb.Report with the tables and notes of the advice
function advise.report(rows, how)
  local seconds = type(how or {}) == "table" and ((how or {}).tune or 1)
  if type(rows) ~= "table" or type(seconds) ~= "number" then
    core.usage_error "advise takes a list of measured rows, and a table such as { tune = 1 }"
  elseif session.run.settings.no_check then
    core.usage_error "advice is given only on results that were checked; leave --no-check out"
  end
  local subjects, total = subjects_of(Results.new(rows))
  if not (subjects[1] and subjects[1].matters) then
    return {
      verdict = "There is no advice, since no GEMM takes much time.",
      notes = {},
      tables = {},
    }
  end
  local outcomes = outcomes_for(subjects, seconds --[[@as number]])
  local summary, details, notes = {}, {}, {}
  for index, outcome in ipairs(outcomes) do
    summary[index] = {
      advice = index, change = outcome.name, ["saves (us)"] = outcome.saved,
      ["of all the time (%)"] = 100 * outcome.saved / total,
    }
    for _, effect in ipairs(outcome.effects) do
      local subject = effect.subject
      details[#details + 1] = {
        advice = index, call = subject.number, case = subject.summary,
        count = subject.row.count, ["before (us)"] = effect.before, ["after (us)"] = effect.after,
        ["times as fast"] = effect.before / effect.after,
      }
    end
    notes[index] = ("Advice %d, %s. %s"):format(index, outcome.name, outcome.how)
  end
  local left = advise.time_left(outcomes, total)
  local form =
    "With the advice in its order, one piece for a call, %s us become %s: %s times as fast."
  local verdict =
    form:format(text.rounded(total, 4), text.rounded(left, 4), text.rounded(total / left, 3))
  return {
    verdict = summary[1] and verdict or "No nearby choice was measured to be 3% faster.",
    notes = notes,
    tables = {
      {
        title = "Advice; each was measured alone, so their savings do not add up", rows = summary,
        fields = values.list "advice,change,saves (us),of all the time (%)", urgent = true,
      },
      {
        title = "What was measured and checked", rows = details,
        fields = values.list "advice,call,case,count,before (us),after (us),times as fast",
      },
    },
  }
end

return advise
