-- bb.report: checks a script's report, prints it, and keeps it for the files of --out.
local core = require "blasbench.core"
local document = require "blasbench.report.document"
local options = require "blasbench.run.options"
local Outputs = require "blasbench.run.outputs"
local session = require "blasbench.run.session"
local text = require "blasbench.util.text"

local script_report = {}

local PARTS = {
  title = "string", verdict = "string", passed = "boolean", notes = "table", tables = "table",
  charts = "table", records = "table",
}

---@param list any[]?
---@param is_good fun(item: any): any
---@param form string
local function check_each(list, is_good, form)
  for _, item in ipairs(list or {}) do
    if not is_good(item) then
      core.usage_error("report: " .. form)
    end
  end
end

---@param spec any
local function check(spec)
  local names = table.concat(text.sorted_keys(PARTS), ", ")
  for name, value in pairs(type(spec) == "table" and spec or { false }) do
    if type(value) ~= PARTS[name] then
      local cause = PARTS[name] and ("%s must be a %s"):format(name, PARTS[name])
      core.usage_error("report: " .. (cause or ("it takes a table with some of " .. names)))
    end
  end
  check_each(spec.notes, function(note)
    return type(note) == "string"
  end, "a note is a string")
  check_each(spec.charts, function(chart)
    return type(chart) == "table" and chart.svg
  end, "charts come from bb.chart")
  check_each(spec.tables, function(each)
    return type(each) == "table" and type(each.title) == "string" and each.rows and each.fields
  end, "a table is { title = ..., rows = ..., fields = ... }")
  check_each(spec.records, function(part)
    return type(part) == "table" and type(part.header) == "table" and type(part.rows) == "table"
  end, "a record is { header = ..., rows = ..., name = ... }")
end

---Prints a report's tables, notes and verdict, and has the views of --out show all of it.
---@param spec bb.Report
function script_report.submit(spec)
  options.check_common()
  check(spec)
  local run, parts = session.run, {}
  for _, path in ipairs(run.swept and {} or run.settings.out) do
    if Outputs.extension(path) == "jsonl" then
      local message = "--out %s: nothing is measured here, so write .html, .md or .csv"
      core.usage_error(message:format(path))
    end
  end
  session.outputs()
  for _, each in ipairs(spec.tables or {}) do
    if each.rows[1] and not each.files_only then
      local section = document.table_section(each)
      parts[#parts + 1] = section.title .. "\n" .. text.columns(section.lines, section.numeric)
    end
  end
  local last = table.move(spec.notes or {}, 1, #(spec.notes or {}), 1, {})
  last[#last + 1] = spec.verdict
  for index, line in ipairs(last) do
    last[index] = text.printable(line)
  end
  parts[#parts + 1] = last[1] and table.concat(last, "\n")
  run.report = spec
  if parts[1] then
    print(table.concat(parts, "\n\n"))
  end
end

return script_report
