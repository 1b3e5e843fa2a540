-- Reads and formats the record of a run. It is in JSON Lines: a header, and then one row per line.
local core = require "blasbench.core"
local encoding = require "blasbench.util.encoding"
local fields = require "blasbench.schema.fields"
local files = require "blasbench.util.files"
local json = require "blasbench.util.json"
local keys = require "blasbench.schema.keys"
local result_fields = require "blasbench.schema.result_fields"
local script_fields = require "blasbench.schema.script_fields"
local shared_rows = require "blasbench.util.shared_rows"
local text = require "blasbench.util.text"

local jsonl = {}

jsonl.VERSION = 1

local BYTE_NEWLINE <const> = 10

---@type string[]
jsonl.header_fields = {
  "blasbench", "version", "command", "started", "host", "rank", "tasks", "shard", "device", "card",
  "uuid", "capability", "processors", "memory_bytes", "l2_bytes", "power_limit_w", "max_clock_mhz",
  "memory_gbps", "event_resolution_ns", "launch_overhead_ns", "driver_version", "cuda_version",
  "library", "library_version", "environment",
}

---Returns a header's command line, quoted for a shell.
---@param command any
---@return string
function jsonl.command_text(command)
  return text.shell_command(type(command) == "table" and command or { command })
end

---@param header table<string, any>
---@return string
function jsonl.header_line(header)
  return json.encode(header, jsonl.header_fields) .. "\n"
end

---The built-in fields, in the order of a record.
local BUILT_IN_NAMES = table.move(keys.names, 1, #keys.names, 1, {})
for _, field in ipairs(result_fields.list) do
  table.insert(BUILT_IN_NAMES, field.name)
end

---@param row bb.Row
---@return string
function jsonl.row_line(row)
  if row.vars or row.script_results then
    return json.encode(script_fields.for_json(row), fields.of { row }) .. "\n"
  end
  return json.encode(row, BUILT_IN_NAMES) .. "\n"
end

---Decodes one line, or returns nil if it is not a JSON object or array. A null is left out.
---@param line string
---@return table?
function jsonl.decode(line)
  local value = core.json_decode(line)
  return type(value) == "table" and value or nil
end

---The types of the fields that blasbench computes with. Any other field may hold a string, a number
---or a boolean.
local FIELD_TYPES = { routine = "string", type = "string", impl = "string", label = "string" }
for _, field in ipairs(result_fields.list) do
  FIELD_TYPES[field.name] = field.type
end

local INFINITY = math.huge
local STATUSES = { ok = true, wrong = true, unsupported = true, error = true, planned = true }

---@param row table?
---@return string? reason Why the value is not a valid row, or nil if it is one.
function jsonl.why_invalid(row)
  if not row or row.routine == nil or row.status == nil then
    return "this line is not a row"
  elseif not STATUSES[row.status] then
    return "this row's status is not ok, wrong, unsupported, error or planned"
  end
  -- The values that a row shares have been validated with the first row that had them.
  for name, value in next, row do
    local actual, expected = type(value), FIELD_TYPES[name]
    if (expected and actual ~= expected) or actual == "table" or type(name) ~= "string" then
      local wanted = expected or "number, a boolean or a string"
      return ("this row's %s is not a %s"):format(text.printable(tostring(name)), wanted)
    elseif value == INFINITY or value == -INFINITY then
      return ("this row's %s is not finite"):format(text.printable(name))
    end
  end
  return nil
end

---@param path string
---@param header table?
local function check_header(path, header)
  if not header or math.type(header.blasbench) ~= "integer" then
    core.usage_error(
      path .. ' is not a record: it must be UTF-8, and start with {"blasbench": 1, ...}'
    )
    return
  elseif header.blasbench > jsonl.VERSION then
    local message = "%s has format %d, and this blasbench reads up to %d; use a newer one"
    core.usage_error(message:format(path, header.blasbench, jsonl.VERSION))
  end
  for _, name in ipairs(jsonl.header_fields) do
    if type(header[name]) == "table" and name ~= "command" and name ~= "environment" then
      core.usage_error(("%s:1: the header's %s is not a number or a string"):format(path, name))
    end
  end
end

---Returns whether a file holds only the start of a header, as can happen when the disk is full.
---@param path string
---@return boolean
function jsonl.has_only_partial_header(path)
  local file <close> = files.open(path)
  local start = file:read(1 << 20) or ""
  return start:sub(1, 13) == ('{"blasbench":'):sub(1, #start) and not start:find "[\n\r]"
    and not jsonl.decode(start)
end

---Rows, with the header that says where they were measured.
---@class bb.RecordFile
---@field name? string
---@field fail? fun(reason: string) Set by bb.run_workers. It records a failure of the device.
---@field header table<string, any>
---@field rows bb.Row[]

---@class bb.Record: bb.RecordFile
---@field name string The file's path.
---@field notice? string A warning to show to the user.
---@field intact_bytes integer The file's size in bytes, without a last line that was cut off.
---@field lacks_final_newline boolean Whether the intact part lacks its final newline.

---A line whose values later lines may share.
---@alias bb.ModelLine { members: string[], shared: bb.SharedValues }

---@param line string
---@param row bb.Row The line's value.
---@return bb.ModelLine? model Nil unless the line is written as blasbench writes it.
local function model_of(line, row)
  local members, shared = {}, shared_rows.new(row)
  for member in line:gsub(',"[%w_]+":', "\0%0"):gsub("}%s*$", ""):gmatch "[^\0]+" do
    members[#members + 1] = member
  end
  return #members == shared.count and { members = members, shared = shared } or nil
end

---@param line string
---@param model? bb.ModelLine
---@return table? row Nil unless the line has all the fields of the model.
local function decode_like(line, model)
  local rest = model and core.without_members(line, model.members)
  if not (model and rest) then
    return nil
  elseif rest:find '^,"' then
    rest = "{" .. rest:sub(2)
  elseif rest:find "^}" then
    rest = "{" .. rest
  end
  -- A null removes a field, which the row would then get from the model.
  local own = not rest:find("null", 1, true) and jsonl.decode(rest)
  return own and setmetatable(own, model.shared) or nil
end

---Returns a function that decodes lines as `jsonl.decode` does, but into rows that share values.
---@return fun(line: string): table?
local function sharing_decoder()
  local models, last_model = {}, nil -- There is one for each routine and status.
  return function(line)
    local row = decode_like(line, last_model)
    if row then
      return row
    end
    row = jsonl.decode(line)
    if not row or jsonl.why_invalid(row) then
      return row
    end
    local kind = row.routine .. " " .. row.status
    local similar = decode_like(line, models[kind])
    if not similar then
      models[kind] = model_of(line, row)
    end
    last_model = models[kind]
    return similar or (last_model and setmetatable({}, last_model.shared)) or row
  end
end

---@param path string
---@param max_bytes? integer The rest of the file is not read.
---@param shares? boolean The rows share the values that they have in common.
---@return bb.Record
function jsonl.read(path, max_bytes, shares)
  if type(path) ~= "string" then
    core.usage_error "load needs the path of a .jsonl record"
  end
  local file <close> = files.open(path)
  local record = { name = path, rows = {}, intact_bytes = 0, lacks_final_newline = false }
  local line_number, decode_row = 0, shares and sharing_decoder() or jsonl.decode
  for line in files.lines(file, path) do
    if record.intact_bytes >= (max_bytes or math.huge) then
      break
    end
    line_number = line_number + 1
    local has_newline = line:byte(-1) == BYTE_NEWLINE
    local body = line
    if line_number == 1 then
      encoding.require_plain_text(path, line)
      body = line:gsub("^\u{FEFF}", "")
    end
    if body:find "%S" then
      local value = (record.header and decode_row or jsonl.decode)(body)
      local reason = record.header and jsonl.why_invalid(value)
      if not record.header then
        check_header(path, value)
        record.header = value
        script_fields.adopt_header(record.header)
      elseif not reason then
        record.rows[#record.rows + 1] = value
        script_fields.adopt_row(record.rows[#record.rows])
      elseif value and value.blasbench then
        local message = "%s:%d: another record starts here; keep each in a file"
        core.usage_error(message:format(path, line_number))
      elseif has_newline or value then
        core.usage_error(("%s:%d: %s; mend or remove it"):format(path, line_number, reason))
      else
        local message = "%s:%d: the last line was cut off, and is left out"
        record.notice = message:format(path, line_number)
        break
      end
    end
    record.intact_bytes = record.intact_bytes + #line
    record.lacks_final_newline = not has_newline
  end
  check_header(path, record.header)
  return record
end

return jsonl
