-- bb.report: checks a script's report, prints it, and keeps it for the files of --out.
local columns = require "blasbench.util.columns"
local core = require "blasbench.core"
local document = require "blasbench.report.document"
local jsonl = require "blasbench.rows.jsonl"
local merge = require "blasbench.rows.merge"
local options = require "blasbench.run.options"
local Outputs = require "blasbench.run.outputs"
local saved_report = require "blasbench.report.saved_report"
local session = require "blasbench.run.session"
local text = require "blasbench.util.text"

local script_report = {}

local FIELD_TYPES = {
  title = "string", verdict = "string", passed = "boolean", notes = "table", tables = "table",
  charts = "table", records = "table",
}

---@param list any[]?
---@param is_valid fun(item: any): any
---@param requirement string
local function check_each(list, is_valid, requirement)
  for _, item in ipairs(list or {}) do
    if not is_valid(item) then
      core.usage_error("report: " .. requirement)
    end
  end
end

---@param spec any
local function check(spec)
  local usage = "report: it takes a table with some of "
    .. table.concat(text.sorted_keys(FIELD_TYPES), ", ")
  if type(spec) ~= "table" then
    core.usage_error(usage)
  end
  for name, value in pairs(spec) do
    if not FIELD_TYPES[name] then
      core.usage_error(usage)
    elseif type(value) ~= FIELD_TYPES[name] then
      core.usage_error(("report: %s must be a %s"):format(name, FIELD_TYPES[name]))
    end
  end
  check_each(spec.notes, function(note)
    return type(note) == "string"
  end, "a note is a string")
  check_each(spec.charts, function(chart)
    return type(chart) == "table" and chart.svg
  end, "charts come from bb.chart")
  check_each(spec.tables, function(item)
    return type(item) == "table" and type(item.title) == "string" and item.rows and item.fields
  end, "a table is { title = ..., rows = ..., fields = ... }")
  check_each(spec.records, function(item)
    return type(item) == "table" and type(item.header) == "table" and type(item.rows) == "table"
  end, "a record is { header = ..., rows = ..., name = ... }")
end

---A script that measures nothing has no rows of its own. Its record is the merger of its report's.
---@param records bb.RecordFile[]
---@param path string
local function write_merged(records, path)
  local with_rows = {}
  for _, record in ipairs(records) do
    if record.rows[1] then
      table.insert(with_rows, record)
    end
  end
  if not with_rows[1] then
    local message = "--out %s: nothing is measured here, so write .html, .md or .csv"
    core.usage_error(message:format(path))
  elseif session.run.settings.resume then
    core.usage_error "a merged record is written in one step, so it takes no --resume"
  end
  local merged, notices = merge.records(with_rows)
  for _, notice in ipairs(notices) do
    session.notice(notice)
  end
  local outputs = session.outputs()
  outputs:start(function()
    return merged.header
  end)
  for _, row in ipairs(merged.rows) do
    outputs:write(jsonl.row_line(row))
  end
end

---Prints a report's tables, notes and verdict. The report files of --out will show all of it.
---@param spec bb.Report
function script_report.submit(spec)
  options.check_common()
  check(spec)
  local run = session.run
  for _, path in ipairs(run.settings.out) do
    if not run.has_recorded_sweep and Outputs.extension(path) == "jsonl" then
      write_merged(spec.records or {}, path)
      break
    end
  end
  if session.outputs():has_record() and run.rows[1] then
    run.saved_report = saved_report.pack(spec, run.rows)
  end
  local parts = {}
  for _, table_spec in ipairs(spec.tables or {}) do
    if table_spec.rows[1] and not table_spec.files_only then
      local section = document.table_section(table_spec)
      parts[#parts + 1] = section.title .. "\n" .. columns.layout(section.lines, section.numeric)
    end
  end
  local notes = spec.notes or {}
  local closing_lines = table.move(notes, 1, #notes, 1, {})
  if spec.verdict then
    table.insert(closing_lines, spec.verdict)
  end
  for index, line in ipairs(closing_lines) do
    closing_lines[index] = text.printable(line)
  end
  if closing_lines[1] then
    table.insert(parts, table.concat(closing_lines, "\n"))
  end
  run.report = spec
  if parts[1] then
    print(table.concat(parts, "\n\n"))
  end
end

return script_report
