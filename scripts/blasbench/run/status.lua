-- Works out the exit status that a run has earned so far.
local fields = require "blasbench.schema.fields"
local session = require "blasbench.run.session"

local status = { OK = 0, WRONG = 1, USAGE = 2, FAILED = 3, INTERRUPTED = 130 }

---Returns the exit status that follows from the script's report and the recorded rows.
---@return integer status
---@return string? reason
function status.of_run()
  local rows = session.run.rows
  local first, count = {}, {} -- Both are indexed by a row's status.
  for _, row in ipairs(rows) do
    first[row.status] = first[row.status] or row
    count[row.status] = (count[row.status] or 0) + 1
  end
  ---@param row bb.Row
  ---@param outcome string
  ---@return string
  local function explain(row, outcome)
    return ("%d of %d cases %s; the first is %s: %s"):format(
      count[row.status],
      #rows,
      outcome,
      fields.summary(row),
      row.reason
    )
  end
  local report = session.run.report
  if report and report.passed == false then
    return status.WRONG, report.verdict
  elseif first.wrong then
    return status.WRONG, explain(first.wrong, "gave a wrong result")
  elseif session.run.halted then
    return status.FAILED, "the run ended early, at " .. session.run.halted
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
