-- A list of cases from a CSV file, as people save them. docs/cases.md gives the rules.
local cells = require "blasbench.import.csv.parse"
local core = require "blasbench.core"
local encoding = require "blasbench.util.encoding"
local files = require "blasbench.util.files"
local keys = require "blasbench.schema.keys"
local numerals = require "blasbench.import.csv.numbers"
local result_fields = require "blasbench.schema.result_fields"
local session = require "blasbench.run.session"
local text = require "blasbench.util.text"
local values = require "blasbench.util.values"

local sheet = {}

local MAX_BYTES, MAX_TITLE_LINES, MAX_COLUMNS = 128 << 20, 100, 1000

---@param heading string
---@return string
local function squeezed(heading)
  return (heading:lower():gsub("[%s_%-]", ""))
end

local key_named = { name = "label", layer = "label", batchsize = "batch", batchcount = "batch" }
local of_core, ignored = {}, {}
for _, key in ipairs(keys.list) do
  key_named[squeezed(key.name)] = key.group ~= "kernel" and key.name or nil
end
for _, key in ipairs(core.keys) do
  of_core[key.name] = true
end
for name in ("note notes comment comments remark remarks description"):gmatch "%S+" do
  ignored[name] = true
end
for _, field in ipairs(result_fields.list) do
  ignored[squeezed(field.name)] = true
end

---@param line bb.Line
---@return integer keys that it names
---@return boolean sized whether one of them is a dimension
local function keys_in(line)
  local count, sized = 0, false
  for _, cell in ipairs(line) do
    local name = key_named[squeezed(cell)]
    count = count + (name and 1 or 0)
    sized = sized or name == "size" or name ~= nil and keys.by_name[name].group == "dimension"
  end
  return count, sized
end

---The header is the first line that names a dimension, with the separator that gives it most keys.
---A title may have one such word too, so a line with more takes its place until the numbers start.
---@param content string
---@return { line: bb.Line, rest: (fun(): bb.Line?), separator: string }?
local function find_header(content)
  local best, most, start = nil, 0, 1
  for number = 1, MAX_TITLE_LINES do
    local body, after = content:match("^([^\n]*)\n?()", start)
    for _, separator in ipairs(#body < 1 << 16 and { ",", ";", "\t" } or {}) do
      local line = cells.lines(body, separator)() or {}
      local count, sized = keys_in(line)
      if sized and count > most then
        best, most = { line = line, separator = separator, after = after }, count
        line.number = number
      end
    end
    if most > 1 or best and body:find "^%s*%d" then
      break
    end
    start = after
  end
  if best then
    best.rest = cells.lines(("\n"):rep(best.line.number) .. content:sub(best.after), best.separator)
  end
  return best
end

---@alias bb.Refuse fun(line: bb.Line, column: integer, message: string): any

---@param header bb.Line
---@param refuse bb.Refuse
---@return table<integer, string|false> the key of each column, or false to leave it out
local function columns_of(header, refuse)
  local names, seen, has = {}, {}, {}
  for _, heading in ipairs(header) do
    has[heading] = true
  end
  for column, heading in ipairs(header) do
    local name = key_named[squeezed(heading)]
    -- In a file of results, the device and a script's own axes belong to that run.
    local of_run = has.status and has.checked and has.impl and (name == "device" or not name)
    if name and seen[name] then
      refuse(header, column, ("%s is also column %d"):format(name, seen[name]))
    elseif of_run or heading:find "^#" or not name and ignored[squeezed(heading)] then
      names[column] = false
    elseif name then
      names[column], seen[name] = name, column
    elseif heading ~= "" then
      local unknown = text.unknown("key", heading, keys.names, "see blasbench list keys")
      refuse(header, column, unknown .. " (a # before a heading leaves its column out)")
    end
  end
  return names
end

local truths = { ["true"] = true, ["false"] = false, yes = true, no = false }
local COUNTED = { size = true, device = true, count = true }
local COMPLEX = { alpha = true, beta = true, s = true, a = true, b = true }

---@param name string
---@param cell string
---@param point_is_decimal boolean
---@return any value
---@return string? mistake
local function value_of(name, cell, point_is_decimal)
  if name == "label" and (cell:lower() == "total" or cell:lower() == "sum") then
    return nil, "this line looks like a total, and not a case; remove it, or give it another name"
  elseif name == "label" then
    return (cell:gsub("^'([=+%-@])", "%1"))
  end
  if point_is_decimal and cell:find "^0%d%d$" then
    return nil, ("'%s' may be the end of a number whose comma needs quotes"):format(cell)
  end
  local key, whole = keys.by_name[name], of_core[name] or COUNTED[name]
  ---@type any, string?
  local value, doubt = numerals.read(cell, whole, point_is_decimal)
  if doubt then
    return nil, doubt
  elseif value == nil then
    value = cell:lower():gsub("^'", "")
    value = COMPLEX[name] and value:find "i$" and value:gsub(",", ".") or value
    if truths[value] ~= nil then
      value = truths[value]
    end
  end
  if of_core[name] or name == "size" then
    local _, mistake = core.spell(name == "size" and "n" or name, value)
    return value, mistake and (mistake:gsub("^n ", name .. " "))
  elseif type(key.default) == "number" and type(value) ~= "number" then
    local is_complex = COMPLEX[name] and pcall(core.parts, value)
    return value, not is_complex and ("%s must be a number (got '%s')"):format(name, cell) or nil
  end
  return value
end

---@param path string
---@return string
local function content_of(path)
  local file <close> = files.open(path)
  local content = (core.file_size(path) or 0) <= MAX_BYTES and (file:read(1 << 16) or "")
  if content and #content == 1 << 16 then
    content = content .. (file:read(MAX_BYTES) or "")
  end
  if not content or #content > MAX_BYTES then
    return core.usage_error(path .. " is larger than 128 MiB, the limit of a list of cases")
  elseif content:find "^PK\3\4" or content:find "^\xD0\xCF\x11\xE0" then
    core.usage_error(path .. " is a workbook; save its sheet as CSV")
  end
  for _, out in ipairs(session.run.settings.out) do
    local other <close> = core.file_size(out) == #content and io.open(out, "rb") or nil
    if other and other:read "a" == content then
      local message = "--out %s would replace the list of cases; choose another name"
      core.usage_error(message:format(out))
    end
  end
  content = encoding.decode_spreadsheet(content)
  if select(2, content:gsub("\n[ \t,;]*[^%s,;]", "")) > values.LIMIT + MAX_TITLE_LINES then
    core.usage_error(path .. " has more than a million cases, which is the limit; split it")
  end
  return content
end

---@param line bb.Line
---@param header bb.Line
---@return boolean whether it is blank, a comment, or the header again
local function has_no_case(line, header)
  local joined = table.concat(line)
  return joined == "" or joined == table.concat(header) or line[1]:find "^#%s" ~= nil
    or #line == 1 and joined:find "^#" ~= nil
    or line[1]:find "^#" ~= nil and key_named[squeezed(header[1])] ~= "label"
      and header[1]:find "^#" == nil
end

---@param path string
---@return table<string, any>[]
function sheet.read(path)
  if type(path) ~= "string" then
    core.usage_error "read_cases takes the path of a CSV file"
  end
  ---@type bb.Refuse
  local function refuse(line, column, message)
    local place = ("%s, line %d, column %d: "):format(path, line.number, column)
    return core.usage_error(place .. text.printable(message:sub(1, 300)))
  end
  local found = find_header(content_of(path))
    or core.usage_error(
      path .. " has no header: a line such as m,n,k must name its columns, with commas, "
        .. "semicolons or tabs between them"
    )
  local header, list = found.line, {}
  if header.mistake or #header > MAX_COLUMNS then
    refuse(header, #header + 1, header.mistake or "there are more than 1000 columns")
  end
  local names = columns_of(header, refuse)
  for line in found.rest do
    if line.mistake then
      refuse(line, #line + 1, line.mistake)
    end
    local case = {}
    for column, cell in ipairs(has_no_case(line, header) and {} or line) do
      local name = names[column]
      if cell ~= "" and name then
        local value, mistake = value_of(name, cell, found.separator == ",")
        case[name] = mistake and refuse(line, column, mistake) or value
      elseif cell ~= "" and name == nil and (column > 1 or not cell:find "^%d+$") then
        local hint = found.separator == "," and "; a number with a comma in it needs quotes" or ""
        refuse(line, column, ("'%s' has no heading%s"):format(cell:sub(1, 60), hint))
      end
    end
    local place = { place = ("%s, line %d: "):format(path, line.number) }
    list[#list + 1] = next(case) and setmetatable(case, place)
  end
  return list[1] and list or core.usage_error(path .. " has a header, and no case under it")
end

return sheet
