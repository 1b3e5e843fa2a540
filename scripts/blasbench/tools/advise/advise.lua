-- Gives advice on an application's GEMMs. It says why they take their time. It then measures each
-- rewrite of the calls, and a tuned algorithm for each, and reports those that save time.
local axes = require "blasbench.rows.axes"
local causes = require "blasbench.tools.advise.causes"
local core = require "blasbench.core"
local fields = require "blasbench.schema.fields"
local lt_case = require "blasbench.tools.tune.lt_case"
local Results = require "blasbench.results.results"
local rewrites = require "blasbench.tools.advise.rewrites"
local session = require "blasbench.run.session"
local statistics = require "blasbench.rows.statistics"
local sweep = require "blasbench.sweep.run"
local text = require "blasbench.util.text"
local tune = require "blasbench.tools.tune.tune"
local values = require "blasbench.util.values"

---A call of the application, with its measurement.
---@class bb.AdvisedCall
---@field number integer The call's number in the report.
---@field row bb.Row
---@field case table<string, any>
---@field summary string
---@field is_significant boolean The call takes enough of the total time to get advice.

---What a rewrite does to the time of one call.
---@class bb.Effect
---@field call bb.AdvisedCall
---@field before_us number The time without the rewrite.
---@field after_us number The time with it.

---One piece of advice: a rewrite or an algorithm that saves time.
---@class bb.Advice
---@field name string
---@field how string Instructions for the user.
---@field saved_us number The saving over all the application's calls.
---@field effects bb.Effect[]
---@field shared? boolean The advice must be followed in all of these calls, or in none.

local advise = {}

---The first 16 GEMMs are significant, except those under 1% once 90% of the time is covered.
local MAX_SIGNIFICANT_CALLS, MIN_FRACTION, COVERED_FRACTION = 16, 0.01, 0.9
local MIN_GAIN = 0.03
---A rewrite is measured in at most this many calls. Any further calls take less time, and are
---assumed not to change.
local MAX_REWRITTEN_CALLS = 256

---@param case table<string, any>
---@param overrides table<string, any>
---@return bb.Row? row Nil if the case is not a valid call.
local function measure(case, overrides)
  if not core.plan(case) then
    return nil
  end
  return sweep.all(values.merge(case, overrides, { record = false }))[1]
end

---Times a call and its rewritten form twice each, in turn. To be cautious, it takes the shortest
---time of the original and the longest time of the rewritten form.
---@param call bb.AdvisedCall
---@param rewritten table<string, any>
---@return bb.Effect? effect Nil unless all four rows are ok.
local function measure_effect(call, rewritten)
  local old_rows, new_rows = {}, {}
  for round = 1, 2 do
    local old = measure(call.case, { check = false })
    local new = measure(rewritten, { check = round == 1 })
    if not (old and new and old.status == "ok" and new.status == "ok") then
      return nil
    end
    old_rows[round], new_rows[round] = old, new
  end
  local before = statistics.time_range(old_rows)
  local _, after = statistics.time_range(new_rows)
  return { call = call, before_us = before, after_us = after }
end

---@param effect bb.Effect
---@return boolean
local function is_gain(effect)
  local ratio = statistics.estimate(effect.after_us / effect.before_us)
  return statistics.verdict(ratio, MIN_GAIN) == "faster"
end

---Returns advice if the effects make a significant call faster and also save time in total.
---@param effects bb.Effect[]
---@param name string
---@param how string
---@return bb.Advice?
local function advice_from(effects, name, how)
  local saved_us, helps_significant_call = 0, false
  for _, effect in ipairs(effects) do
    saved_us = saved_us + (effect.call.row.count or 1) * (effect.before_us - effect.after_us)
    if effect.call.is_significant and is_gain(effect) then
      helps_significant_call = true
    end
  end
  if helps_significant_call and saved_us > 0 then
    return { name = name, how = how, saved_us = saved_us, effects = effects }
  end
  return nil
end

---A rewrite is measured in full only if one unchecked trial makes a significant call faster.
---@param rewrite bb.Rewrite
---@param calls bb.AdvisedCall[]
---@return bb.Advice?
local function try_rewrite(rewrite, calls)
  local affected, is_promising = {}, false
  for _, call in ipairs(calls) do
    if #affected == MAX_REWRITTEN_CALLS then
      break
    end
    local rewritten = rewrite.apply(call.case)
    if rewritten then
      table.insert(affected, { call = call, rewritten = rewritten })
      if call.is_significant and not is_promising then
        local trial = measure(rewritten, { check = false })
        is_promising = trial ~= nil and statistics.is_faster(trial, call.row, MIN_GAIN / 2)
      end
    end
  end
  if not is_promising then
    return nil
  end

  -- A shared rewrite must work in every call, and its losses count too.
  local effects = {}
  for _, each in ipairs(affected) do
    local effect = measure_effect(each.call, each.rewritten)
    if rewrite.shared and not effect then
      return nil
    end
    if effect and (rewrite.shared or is_gain(effect)) then
      table.insert(effects, effect)
    end
  end
  local how = rewrite.how
  if #affected == MAX_REWRITTEN_CALLS then
    how = how .. (" Only the first %d such calls were measured."):format(MAX_REWRITTEN_CALLS)
  end
  local advice = advice_from(effects, rewrite.name, how)
  if advice then
    advice.shared = rewrite.shared
  end
  return advice
end

---@param call bb.AdvisedCall
---@param seconds number
---@return bb.Advice?
local function try_tuning(call, seconds)
  local case = lt_case.of(call.row)
  if seconds <= 0 or not case or not core.plan(case) then
    return nil
  end
  local tuned = tune.all(values.merge(case, { record = false }), seconds)[1]
  if not tuned or tuned.outcome ~= "winner" then
    return nil
  end
  case.algo = tuned.challenger.algo
  local how = "It is algo=%s (%s). To give it to an unchanged program, run blasbench tune LOG "
    .. "--out tuned.jsonl, and then blasbench apply tuned.jsonl -- COMMAND."
  return advice_from(
    { measure_effect(call, case) },
    "another algorithm for call " .. call.number,
    how:format(case.algo, tuned.challenger.algorithm)
  )
end

---@param rows bb.Row[]
---@return bb.AdvisedCall[] calls The GEMMs that have a time, except grouped ones.
---@return number total_us The time of all the rows.
local function calls_of(rows)
  local summaries = axes.summaries(rows)
  local total_us = 0
  for _, row in ipairs(rows) do
    total_us = total_us + (row.count or 1) * (row.time_us or 0)
  end
  local calls, covered = {}, 0
  for number, row in ipairs(rows) do
    local fraction = (row.count or 1) * (row.time_us or 0) / total_us
    if fraction > 0 and row.routine:find "gemm" and not row.group_count then
      local takes_enough_time = fraction >= MIN_FRACTION or covered < COVERED_FRACTION
      table.insert(calls, {
        number = number,
        row = row,
        case = fields.spec_of(row),
        summary = summaries[number],
        is_significant = takes_enough_time and #calls < MAX_SIGNIFICANT_CALLS,
      })
    end
    covered = covered + fraction
  end
  return calls, total_us
end

---@param advice bb.Advice
---@param calls table<bb.AdvisedCall, boolean> A set.
---@return boolean
local function affects_any(advice, calls)
  for _, effect in ipairs(advice.effects) do
    if calls[effect.call] then
      return true
    end
  end
  return false
end

---Returns the total time after the advice is followed in order, with at most one piece for each
---call. Shared advice is followed in all of its calls, with its losses, or not at all.
---@param advice_list bb.Advice[]
---@param total_us number
---@return number
function advise.time_left(advice_list, total_us)
  local changed_calls = {}
  for _, advice in ipairs(advice_list) do
    if not (advice.shared and affects_any(advice, changed_calls)) then
      for _, effect in ipairs(advice.effects) do
        if not changed_calls[effect.call] then
          changed_calls[effect.call] = true
          local row = effect.call.row
          local saved_fraction = 1 - effect.after_us / effect.before_us
          total_us = total_us - (row.count or 1) * row.time_us * saved_fraction
        end
      end
    end
  end
  return total_us
end

---Returns all the advice, the largest saving first. Among rewrites that exclude each other, only
---the one that saves most is kept.
---@param calls bb.AdvisedCall[]
---@param tune_seconds number
---@return bb.Advice[]
local function find_advice(calls, tune_seconds)
  local cases, numbers = {}, {}
  for _, call in ipairs(calls) do
    if call.is_significant then
      table.insert(cases, call.case)
      table.insert(numbers, call.number)
    end
  end

  local advice_list, index_of_group = {}, {}
  for _, rewrite in ipairs(rewrites.for_cases(cases, numbers)) do
    local advice = try_rewrite(rewrite, calls)
    if advice then
      local group = rewrite.group or rewrite.name
      local index = index_of_group[group] or #advice_list + 1
      index_of_group[group] = index
      if not advice_list[index] or advice.saved_us > advice_list[index].saved_us then
        advice_list[index] = advice
      end
    end
  end
  for _, call in ipairs(calls) do
    local advice = call.is_significant and try_tuning(call, tune_seconds)
    if advice then
      table.insert(advice_list, advice)
    end
  end
  table.sort(advice_list, function(a, b)
    return a.saved_us > b.saved_us
  end)
  return advice_list
end

---Returns a line with the causes of each significant call's time, and a note for each cause.
---@param calls bb.AdvisedCall[]
---@return table<string, any>[] lines
---@return string[] notes
local function explain(calls)
  local env = {
    sm_count = session.device(calls[1].row.device):info().processors,
    measure = function(case)
      return measure(case, {})
    end,
  }
  local lines, notes = {}, {}
  for _, call in ipairs(calls) do
    local found, kinds = {}, {}
    if call.is_significant then
      found = causes.of(call.row, call.case, env)
    end
    for index, cause in ipairs(found) do
      kinds[index] = cause.kind
      table.insert(notes, ("Call %d, %s. %s"):format(call.number, cause.kind, cause.evidence))
    end
    if kinds[1] then
      local cause = table.concat(kinds, "; ")
      table.insert(lines, { call = call.number, case = call.summary, cause = cause })
    end
  end
  return lines, notes
end

---Returns a report with the cause of each large call's time, and the changes that were measured to
---be faster.
---@param rows bb.Row[] Measured rows with their `count`, the largest part of the total time first.
---@param options? { tune?: number } `tune` is the seconds of tuning for each call, by default 1.
---@return bb.Report
function advise.report(rows, options)
  options = options or {}
  if type(rows) ~= "table" or type(options) ~= "table" or type(options.tune or 1) ~= "number" then
    core.usage_error "advise takes a list of measured rows, and a table such as { tune = 1 }"
  elseif session.run.settings.no_check then
    core.usage_error "advice is given only on results that were checked; leave --no-check out"
  end
  local calls, total_us = calls_of(Results.new(rows))
  if not (calls[1] and calls[1].is_significant) then
    return {
      verdict = "There is no advice, since no GEMM takes much time.",
      notes = {},
      tables = {},
    }
  end

  local cause_lines, notes = explain(calls)
  local advice_list = find_advice(calls, options.tune or 1)
  local summary, details = {}, {}
  for index, advice in ipairs(advice_list) do
    summary[index] = {
      advice = index, change = advice.name, ["saves (us)"] = advice.saved_us,
      ["of all the time (%)"] = 100 * advice.saved_us / total_us,
    }
    for _, effect in ipairs(advice.effects) do
      local call = effect.call
      table.insert(details, {
        advice = index, call = call.number, case = call.summary,
        count = call.row.count,
        ["before (us)"] = effect.before_us, ["after (us)"] = effect.after_us,
        ["times as fast"] = effect.before_us / effect.after_us,
      })
    end
    table.insert(notes, ("Advice %d, %s. %s"):format(index, advice.name, advice.how))
  end
  local verdict = "No nearby choice was measured to be 3% faster."
  if advice_list[1] then
    local left_us = advise.time_left(advice_list, total_us)
    local message =
      "With the first advice for each call, %s us become %s, which is %s times as fast."
    verdict = message:format(
      text.rounded(total_us, 4),
      text.rounded(left_us, 4),
      text.rounded(total_us / left_us, 3)
    )
  end
  return {
    verdict = verdict,
    notes = notes,
    tables = {
      {
        title = "Why the calls take their time", rows = cause_lines,
        fields = values.list "call,case,cause", urgent = true,
      },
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
