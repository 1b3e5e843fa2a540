-- Works out the exit status that a run has earned so far.
local amendments = require "blasbench.run.amendments"
local fields = require "blasbench.schema.fields"
local keys = require "blasbench.schema.keys"
local repeat_command = require "blasbench.schema.repeat_command"
local session = require "blasbench.run.session"

local status = { OK = 0, WRONG = 1, USAGE = 2, FAILED = 3, INTERRUPTED = 130 }

---Returns the shell command that repeats a row of this run, or nil if the case needs its script.
---@param row bb.Row
---@return string?
function status.command_for(row)
  local library = session.run.settings.library
  if library and not session.takes_library_option(row.device) then
    library = nil
  end
  return repeat_command.of(row, library)
end

---Returns the lines that follow the message about a failed row.
---@param row? bb.Row
---@return string
local function details_of(row)
  local lines = { "" }
  if row and row.known_defect and not keys.is_var(row, "known_defect") then
    table.insert(lines, "known defect: " .. row.known_defect)
  end
  local command = row and row.status ~= "unsupported" and status.command_for(row)
  if command then
    table.insert(lines, "to repeat it: " .. command)
  end
  return table.concat(lines, "\n  ")
end

---Returns the exit status that the run would have now, and its reason.
---@return integer status
---@return string? reason
function status.of_run()
  amendments.complete_statuses()
  local rows = session.run.rows
  local first, last, count = {}, {}, {} -- These are indexed by a row's status.
  for _, row in ipairs(rows) do
    first[row.status] = first[row.status] or row
    last[row.status] = row
    count[row.status] = (count[row.status] or 0) + 1
  end
  ---@param row bb.Row
  ---@param outcome string
  ---@return string
  local function explain(row, outcome)
    return ("%d of %d cases %s; the first is %s: %s%s"):format(
      count[row.status],
      #rows,
      outcome,
      fields.summary(row),
      row.reason,
      details_of(row)
    )
  end
  local report, halted = session.run.report, session.run.halted
  local early_end = halted and "the run ended early, at " .. halted
  if report and report.passed == false then
    return status.WRONG, report.verdict
  elseif first.wrong then
    local reason = explain(first.wrong, "gave a wrong result")
    return status.WRONG, early_end and reason .. "\nblasbench: " .. early_end or reason
  elseif halted then
    local is_its_row = last.error and halted:find(last.error.reason --[[@as string]], 1, true)
    return status.FAILED, early_end .. details_of(is_its_row and last.error or nil)
  elseif first.error then
    return status.FAILED, explain(first.error, "failed")
  elseif first.ok or first.planned or not session.run.has_recorded_sweep then
    return status.OK
  elseif session.run.sharded_groups > 0 and not rows[1] then
    return status.OK, "this shard has no case"
  elseif first.unsupported then
    return status.FAILED, "no case could run: " .. explain(first.unsupported, "are unsupported")
  end
  return status.FAILED, "no case could run: where left none"
end

return status
