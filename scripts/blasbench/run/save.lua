-- results:save, which writes some rows in any format that --out has.
local core = require "blasbench.core"
local document = require "blasbench.report.document"
local fields = require "blasbench.schema.fields"
local files = require "blasbench.util.files"
local grouping = require "blasbench.util.grouping"
local header = require "blasbench.run.header"
local jsonl = require "blasbench.rows.jsonl"
local launcher = require "blasbench.run.launcher"
local origin = require "blasbench.rows.origin"
local Outputs = require "blasbench.run.outputs"
local RecordWriter = require "blasbench.run.record_writer"
local script_fields = require "blasbench.schema.script_fields"
local session = require "blasbench.run.session"
local values = require "blasbench.util.values"

local save = {}

---Divides rows by the record that they came from. The rows of this run get a new header.
---@param rows bb.Row[]
---@return bb.RecordFile[]
local function records_of(rows)
  local records = {}
  local groups = grouping.by(rows, function(row)
    return origin.of(row) or "this run"
  end)
  for index, group in ipairs(groups) do
    local source = origin.of(group[1]) or { name = "this run", header = header.of_rows(group) }
    local record = { name = source.name, rows = {} }
    record.header = values.merge(source.header, { result_fields = script_fields.for_header() })
    for position, row in ipairs(group) do
      -- The count of cases left describes a whole run, of which these rows may be any part.
      record.rows[position] = values.merge(row)
      record.rows[position].cases_left = nil
    end
    records[index] = record
  end
  return records
end

---@param rows bb.Results
---@return string
local function as_record(rows)
  local records = rows[1].status and records_of(rows) or {}
  if #records ~= 1 then
    core.usage_error(
      "save: a .jsonl holds the measured rows of one run; write others to .csv, .md or .html"
    )
  end
  local lines = { jsonl.header_line(records[1].header) }
  for _, row in ipairs(records[1].rows) do
    table.insert(lines, jsonl.row_line(row))
  end
  return table.concat(lines)
end

---@param rows bb.Results
---@return bb.Document
local function as_document(rows)
  if rows[1].status then
    return document.new({}, records_of(rows))
  end
  local summary = { title = "Summary", rows = rows, fields = fields.of(rows) }
  return document.new({ verdict = "a summary of results", tables = { summary } }, {})
end

---Writes the rows in any format that --out does.
---@param rows bb.Results
---@param pattern string A path, in which %h is the host and %r the rank.
---@param options? { force: boolean } With `force`, a record that exists is replaced.
function save.results(rows, pattern, options)
  if type(pattern) ~= "string" or type(options or {}) ~= "table" then
    core.usage_error "save takes a path, as in results:save 'run.html'"
  end
  local run, path = session.run, launcher.path(pattern)
  Outputs.check_extension(path, "save")
  local is_record, exists = Outputs.extension(path) == "jsonl", (core.file_size(path) or 0) > 0
  if run.task and (run.task.is_repeating or run.task.kind ~= "script") then
    return -- A worker is only repeating the script. The file has been written before.
  elseif not rows[1] then
    session.notice(("there are no rows, so %s is not written"):format(path))
  elseif exists and run.settings.dry_run then
    session.notice("a dry run replaces no file, so " .. path .. " is left as it is")
  elseif not is_record then
    files.write(path, Outputs.render(path, as_document(rows)))
  elseif exists and not ((options or {}).force or run.settings.force) then
    local advice = "replace it with --force, or with save(path, { force = true })"
    core.usage_error(("%s exists; %s"):format(path, advice))
  else
    local content = as_record(rows)
    local _ <close> = RecordWriter.open(path)
    files.write(path, content)
  end
end

return save
