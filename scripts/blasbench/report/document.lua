-- Decides what a report says, and in which order. Each output format renders this same document.
local axes = require "blasbench.rows.axes"
local cells = require "blasbench.report.cells"
local environment = require "blasbench.report.environment"
local grouping = require "blasbench.util.grouping"
local jsonl = require "blasbench.rows.jsonl"
local repeat_command = require "blasbench.schema.repeat_command"
local report_table = require "blasbench.report.table"
local run_verdict = require "blasbench.report.run_verdict"
local text = require "blasbench.util.text"
local values = require "blasbench.util.values"

---A table in a script's report.
---@class bb.Table
---@field title string Its heading.
---@field rows table<string, any>[] Any tables with those fields.
---@field fields string[] The columns. A field that no row has is left out.
---@field urgent? boolean The table comes before the charts, however long it is.
---@field files_only? boolean The table is not printed on the terminal.

---What a script passes to bb.report.
---@class bb.Report
---@field title? string The default names the routines, the types and the device.
---@field verdict? string The conclusion, in a sentence.
---@field passed? boolean False makes the exit status 1.
---@field notes? string[] A list of remarks to show below the tables.
---@field tables? bb.Table[] A list of tables to print and to save.
---@field charts? bb.Chart[] A list of results of `bb.chart`, in place of the usual charts.
---These replace the run's own records. Each has `header`, `rows` and `name`. If they have no rows,
---a CSV file gets the last table.
---@field records? bb.RecordFile[]

---A part of a document. It has a title, and one or more of the other fields.
---@class bb.Section
---@field title string
---@field facts? string[][] Pairs of a name and a value.
---@field caption? string[] What all the table's rows have in common.
---@field lines? string[][] A table. Its first line has the headings.
---@field fields? string[] For each column, the name of its field.
---@field numeric? boolean[] For each column, whether it holds numbers.
---@field is_early? boolean A script's table comes before the charts.
---@field commands? string[] Shell commands that repeat the table's cases.
---@field charts? fun(): bb.Chart[], string? Returns the charts, and perhaps a note about them.
---@field alarming? boolean The section lists failures, and is highlighted.

---@class bb.Document
---@field title string
---@field subtitle string
---@field verdict string
---@field passed? boolean
---@field notes string[]
---@field sections bb.Section[]
---@field rows table<string, any>[] The data for CSV: the results, or else the last table's rows.
---@field headers table<string, any>[] For each row of results, the header of its record.
---@field first_fields string[] The fields of `rows` that come first in CSV.
---@field charts fun(): bb.Chart[], string? A function, so that charts are drawn only when needed.

local document = {}

---@param spec bb.Table
---@return bb.Section
function document.table_section(spec)
  local present = {}
  for _, name in ipairs(spec.fields) do
    if axes.any_row_has(spec.rows, name) then
      present[#present + 1] = name
    end
  end
  local lines, numeric, names = cells.of(spec.rows, present)
  return { title = text.printable(spec.title), lines = lines, numeric = numeric, fields = names }
end

---Returns a section for each of a script's tables that has rows.
---@param tables bb.Table[]
---@return bb.Section[]
function document.table_sections(tables)
  local sections = {}
  for _, spec in ipairs(tables) do
    if spec.rows[1] then
      local section = document.table_section(spec)
      -- A long table goes after the charts, or it would push them out of sight.
      section.is_early = spec.urgent or #spec.rows <= 20
      table.insert(sections, section)
    end
  end
  return sections
end

---Joins the rows of all records. If there are several, each row also gets its record and its GPU.
---@param records bb.RecordFile[]
---@return bb.Row[] rows
---@return table<string, any>[] headers That of each row's record.
local function rows_of(records)
  local rows, headers = {}, {}
  for _, record in ipairs(records) do
    for _, row in ipairs(record.rows) do
      if records[2] then
        local gpu = row.device == record.header.device and record.header or {}
        row = values.merge({ card = gpu.card, uuid = gpu.uuid, record = record.name }, row)
      end
      rows[#rows + 1] = row
      headers[#rows] = record.header
    end
  end
  return rows, headers
end

---@param rows bb.Row[] All rows of the document.
---@param kept bb.Row[] Those that the section shows.
---@param title string
---@param failures_only boolean
---@return bb.Section
local function results_section(rows, kept, title, failures_only)
  local caption, columns = report_table.layout(kept)
  -- Move the status to the front, since the last columns of a wide table are out of sight.
  for index, name in ipairs(columns) do
    if name == "status" then
      table.insert(columns, 1, table.remove(columns, index))
    end
  end
  if failures_only and axes.varies(rows, "uuid") then
    table.insert(columns, 2, "uuid")
  end
  if axes.varies(rows, "card") then
    table.insert(columns, 2, "card")
  end
  local section = document.table_section { title = title, rows = kept, fields = columns }
  section.caption = caption
  section.alarming = failures_only
  return section
end

---Only the first failures get a command that repeats them.
local MAX_COMMANDS = 10

---Returns the library that a run's command line has chosen for a row, if any.
---@param row bb.Row
---@param header table<string, any>
---@return string?
local function chosen_library(row, header)
  local is_chosen = jsonl.command_text(header.command):find(" '?%-%-library[ =]")
  return is_chosen and row.device == header.device and header.library or nil
end

---@param rows bb.Row[]
---@param headers table<string, any>[] That of each row's record.
---@return bb.Section? section Nil if no row has failed.
local function failures_section(rows, headers)
  local failed, commands = {}, {}
  for index, row in ipairs(rows) do
    if row.status == "wrong" or row.status == "error" then
      table.insert(failed, row)
      local command = #failed <= MAX_COMMANDS
        and repeat_command.of(row, chosen_library(row, headers[index]))
      if command then
        table.insert(commands, text.printable(command))
      end
    end
  end
  if not failed[1] then
    return nil
  end
  local section = results_section(rows, failed, "Failures", true)
  section.commands = commands
  return section
end

---Describes the hardware and the software that the records were measured with.
---@param records bb.RecordFile[]
---@return bb.Section? section Nil if there are no records.
---@return string subtitle
---@return string? source The GPU and the library, for the subtitles of charts.
local function environment_section(records)
  local headers, names = {}, { "record" }
  for index, record in ipairs(records) do
    headers[index] = record.header
    names[index + 1] = text.printable(record.name or tostring(index))
  end
  local common, differing = environment.of(headers)
  local section = { title = "What ran, and on what", facts = common }
  if differing[1] then
    -- Transpose the differences, so that each record has a line.
    section.lines, section.numeric = {}, {}
    for position, name in ipairs(names) do
      section.lines[position] = { name }
      for index, fact in ipairs(differing) do
        section.lines[position][index + 1] = fact[position]
      end
    end
  end

  local known = {}
  for _, fact in ipairs(common) do
    known[fact[1]] = fact[2]
  end
  if known.started then
    known.started = known.started:match "^[^T]*" -- Only the date.
  end
  local subtitle = {}
  for _, name in ipairs { "device model", "library", "host", "started" } do
    if known[name] then
      subtitle[#subtitle + 1] = known[name]
    end
  end
  local source
  if known["device model"] and known.library then
    local name_and_version = known.library:match "^%S* ?%S*"
    source = known["device model"] .. ", " .. name_and_version
  end
  return records[1] and section, table.concat(subtitle, " \u{B7} "), source
end

---Lists the libraries that rows name, since the header of a record describes only one.
---@param rows bb.Row[]
---@return bb.Section?
local function libraries_section(rows)
  if not axes.any_row_has(rows, "library_version") then
    return nil
  end
  local names, examples = { "library", "library_version", "library_threads" }, {}
  for _, group in ipairs(grouping.by_fields(rows, names)) do
    if group[1].library or group[1].library_version then
      table.insert(examples, group[1])
    end
  end
  return document.table_section { title = "Libraries", rows = examples, fields = names }
end

---Names the values that a field has, or counts them if they are many. This does not use
---`grouping.by`, because that would build lists of all the rows.
---@param rows bb.Row[]
---@param name string
---@return string
local function values_in_words(rows, name)
  local found, is_found = {}, {}
  for index = 1, #rows do
    local value = rows[index][name]
    if value and not is_found[value] then
      found[#found + 1], is_found[value] = value, true
    end
  end
  return #found > 4 and text.counted(#found, name) or table.concat(found, ", ")
end

---Says what ran, as in "gemm in bf16, f32 on NVIDIA H100".
---@param rows bb.Row[]
---@param records bb.RecordFile[]
---@return string
local function default_title(rows, records)
  if not rows[1] then
    return "Benchmark report"
  end
  local title, types = values_in_words(rows, "routine"), values_in_words(rows, "type")
  if types ~= "" then
    title = title .. " in " .. types
  end
  local model = rows[1].card or records[1].header.card
  if model and not axes.varies(rows, "card") then
    title = title .. " on " .. model
  end
  return title
end

---@param rows bb.Row[]
---@param records bb.RecordFile[]
---@param source? string
---@return bb.Chart[]
---@return string? note
local function automatic_charts(rows, records, source)
  local power_limit
  if #records == 1 then
    power_limit = tonumber(records[1].header.power_limit_w or "")
  end
  if axes.varies(rows, "card") then
    source = nil
  end
  return require("blasbench.chart.auto").charts(rows, source, power_limit)
end

---@param spec bb.Report
---@param run_records bb.RecordFile[] The run's own records.
---@param cut_short? string Why the run did not reach its end, if it did not.
---@param saved_tables? bb.Section[] The tables of a report that a record has kept.
---@return bb.Document
function document.new(spec, run_records, cut_short, saved_tables)
  local records = spec.records or run_records
  local tables = spec.tables or {}
  local table_sections = saved_tables or document.table_sections(tables)
  local rows, headers = rows_of(records)
  local setup_section, subtitle, source = environment_section(records)
  local verdict, passed = run_verdict.of(rows, records, cut_short)
  if saved_tables and spec.verdict and passed == false and spec.passed ~= false then
    -- A verdict from a record's header must not hide what is amiss in the record.
    verdict = ("%s. %s"):format(spec.verdict, verdict)
  elseif spec.verdict then
    verdict = spec.verdict --[[@as string]]
    passed = spec.passed
  end
  local self = {
    title = text.printable(spec.title or default_title(rows, records)),
    subtitle = subtitle,
    verdict = text.printable(verdict),
    passed = passed,
    notes = {},
    sections = {},
    rows = rows,
    headers = headers,
    first_fields = {},
    charts = function()
      if spec.charts then
        return spec.charts
      end
      return automatic_charts(rows, records, source)
    end,
  }
  if not rows[1] and tables[1] then
    self.rows = tables[#tables].rows
    self.first_fields = tables[#tables].fields
  end
  for index, note in ipairs(spec.notes or {}) do
    self.notes[index] = text.printable(note)
  end

  ---@param section bb.Section?
  local function add(section)
    if section then
      self.sections[#self.sections + 1] = section
    end
  end
  add(failures_section(rows, headers))
  for _, section in ipairs(table_sections) do
    if section.is_early then
      add(section)
    end
  end
  add(setup_section)
  add(libraries_section(rows))
  add { title = "Charts", charts = self.charts }
  for _, section in ipairs(table_sections) do
    if not section.is_early then
      add(section)
    end
  end
  if rows[1] then
    add(results_section(rows, rows, "Results", false))
  end
  return self
end

return document
