-- Reads a list of cases from a CSV file, as a person or a spreadsheet saves it. docs/cases.md gives
-- the rules.
local core = require "blasbench.core"
local encoding = require "blasbench.util.encoding"
local files = require "blasbench.util.files"
local keys = require "blasbench.schema.keys"
local numbers = require "blasbench.import.csv.numbers"
local parse = require "blasbench.import.csv.parse"
local result_fields = require "blasbench.schema.result_fields"
local session = require "blasbench.run.session"
local text = require "blasbench.util.text"
local tunable_op = require "blasbench.import.csv.tunable_op"
local values = require "blasbench.util.values"

local cases = {}

local MAX_BYTES = 128 << 20
local MAX_TITLE_LINES = 100
local MAX_HEADER_BYTES = 1 << 16
local MAX_COLUMNS = 1000

---@param heading string
---@return string
local function normalized(heading)
  return (heading:lower():gsub("[%s_%-]", ""))
end

---The key for each normalized heading.
local key_named = { name = "label", layer = "label", batchsize = "batch", batchcount = "batch" }
for _, key in ipairs(keys.list) do
  if key.group ~= "kernel" then
    key_named[normalized(key.name)] = key.name
  end
end

---PyTorch's words for two keys. In a file of results, such a heading is a script's own axis.
local PYTORCH_HEADINGS = { dtype = "type", bias = "epilogue" }

local is_core_key = {}
for _, key in ipairs(core.keys) do
  is_core_key[key.name] = true
end

---The normalized headings of columns that hold comments or results.
local is_ignored = {}
for name in ("note notes comment comments remark remarks description"):gmatch "%S+" do
  is_ignored[name] = true
end
for _, field in ipairs(result_fields.list) do
  is_ignored[normalized(field.name)] = true
end

---@param line bb.CsvLine
---@return integer count The number of its cells that name a key.
---@return boolean has_dimension Whether one of those keys is a dimension.
local function keys_in(line)
  local count, has_dimension = 0, false
  for _, cell in ipairs(line) do
    local name = key_named[normalized(cell)]
    if name then
      count = count + 1
      if name == "size" or keys.by_name[name].group == "dimension" then
        has_dimension = true
      end
    end
  end
  return count, has_dimension
end

---Finds the header, which is the first line that names a dimension. The separator is the one that
---yields the most keys. A title may contain one such word too. So after a line with only one key,
---the search goes on until a line starts with a number.
---@param content string
---@return { line: bb.CsvLine, text: string, body: string, separator: string }?
local function find_header(content)
  local best, most_keys = nil, 0
  local start = 1
  for number = 1, MAX_TITLE_LINES do
    local body, after = content:match("^([^\n]*)\n?()", start)
    if #body < MAX_HEADER_BYTES then
      for _, separator in ipairs { ",", ";", "\t" } do
        local line = parse.lines(body, separator)() or {}
        local count, has_dimension = keys_in(line)
        if has_dimension and count > most_keys then
          line.number = number
          best = { line = line, text = body, separator = separator, after = after }
          most_keys = count
        end
      end
    end
    if most_keys > 1 or (best and body:find "^%s*%d") then
      break
    end
    start = after
  end
  if best then
    -- Empty lines replace those up to the header, so that the rest keep their numbers.
    best.body = ("\n"):rep(best.line.number) .. content:sub(best.after)
  end
  return best
end

---@alias bb.RaiseAtCell fun(line: bb.CsvLine, column: integer, message: string): any

---@param header bb.CsvLine
---@param raise_at bb.RaiseAtCell
---@return table<integer, string|false> names The key of each column, or false to leave it out.
local function columns_of(header, raise_at)
  local names, seen, has = {}, {}, {}
  for _, heading in ipairs(header) do
    has[heading] = true
  end
  local is_results_file = has.status and has.checked and has.impl
  for column, heading in ipairs(header) do
    local name = key_named[normalized(heading)]
    if not name and not is_results_file then
      name = PYTORCH_HEADINGS[normalized(heading)]
    end
    -- In a file of results, the device, the library, the data and a script's own axes belong to the
    -- run that wrote it. Those axes come before the routine, and may have the name of a newer key.
    local key = keys.by_name[name]
    local is_var = not key or (key.var_may_shadow and not seen.routine)
    local is_from_run = is_results_file and (name == "device" or is_var or key.is_of_run)
    if name and seen[name] then
      raise_at(header, column, ("%s is also column %d"):format(name, seen[name]))
    elseif is_from_run or heading:find "^#" or (not name and is_ignored[normalized(heading)]) then
      names[column] = false
    elseif name then
      names[column] = name
      seen[name] = column
    elseif heading ~= "" then
      local unknown = text.unknown("key", heading, keys.names, "see blasbench list keys")
      raise_at(header, column, unknown .. " (a # before a heading leaves its column out)")
    end
  end
  return names
end

local BOOLEANS = { ["true"] = true, ["false"] = false, yes = true, no = false }
local INTEGER_KEYS = { size = true, device = true, count = true, threads = true }
local COMPLEX_KEYS = { alpha = true, beta = true, s = true, a = true, b = true }

---@param name string
---@param cell string
---@param point_is_decimal boolean
---@return any value
---@return string? message
local function value_of(name, cell, point_is_decimal)
  if name == "label" then
    -- A spreadsheet puts an apostrophe before text that looks like a formula.
    return (cell:gsub("^'([=+%-@])", "%1"))
  elseif name == "library" or name == "data" then
    return cell -- These hold paths, whose letter case matters.
  elseif name == "size" and values.shape(cell) then
    return cell
  end
  if point_is_decimal and cell:find "^0%d%d$" then
    return nil, ("'%s' may be the end of a number whose comma needs quotes"):format(cell)
  end
  local key = keys.by_name[name]
  local prefers_integer = is_core_key[name] or INTEGER_KEYS[name]
  ---@type any, string?
  local value, ambiguity = numbers.read(cell, prefers_integer, point_is_decimal)
  if ambiguity then
    return nil, ambiguity
  elseif value == nil then
    value = cell:lower():gsub("^'", "")
    if COMPLEX_KEYS[name] and value:find "i$" then
      value = value:gsub(",", ".")
    end
    if BOOLEANS[value] ~= nil then
      value = BOOLEANS[value]
    end
  end
  -- The column of the epilogue may only say whether there is a bias.
  if name == "epilogue" and (value == true or value == 1) then
    return "bias"
  elseif name == "epilogue" and (value == false or value == 0) then
    return nil
  elseif is_core_key[name] or name == "size" then
    local _, message = core.spell(name == "size" and "n" or name, value)
    return value, message and (message:gsub("^n ", name .. " "))
  elseif type(key.default) == "number" and type(value) ~= "number" then
    local is_complex = COMPLEX_KEYS[name] and pcall(core.parts, value)
    if not is_complex then
      return value, ("%s must be a number (got '%s')"):format(name, cell)
    end
  end
  return value
end

---@param path string
---@param content string
---@return boolean
local function file_has_content(path, content)
  if core.file_size(path) ~= #content then
    return false
  end
  local file <close> = io.open(path, "rb")
  return file ~= nil and file:read "a" == content
end

---@param path string
---@return string
local function content_of(path)
  local content = files.read_at_most(path, MAX_BYTES)
  if not content then
    return core.usage_error(path .. " is larger than 128 MiB, the limit of a list of cases")
  elseif content:find "^PK\3\4" or content:find "^\xD0\xCF\x11\xE0" then
    -- Those are the first bytes of an .xlsx or .ods file, and of an .xls file.
    core.usage_error(path .. " is a workbook; save its sheet as CSV")
  end
  for _, out in ipairs(session.run.settings.out) do
    if file_has_content(out, content) then
      local message = "--out %s would replace the list of cases; choose another name"
      core.usage_error(message:format(out))
    end
  end
  return encoding.decode_spreadsheet(content)
end

---Counts the cases under a header, much faster than they can be read.
---@param body string
---@param header_text string
---@return integer
local function count_cases(body, header_text)
  local count = 0
  -- A quoted cell may have several lines.
  header_text = header_text:gsub('"[^"]*"', "x")
  for line in body:gsub('"[^"]*"', "x"):gmatch "[^\n]+" do
    if line:find "^[%s,;]*[^%s,;#]" and line ~= header_text then
      count = count + 1
    end
  end
  return count
end

---Returns whether a line named "total" or "sum" is one: it has no size, or its sizes are the sums
---of several lines above it.
---@param case table<string, any>
---@param earlier table<string, any>[]
---@return boolean
local function is_total(case, earlier)
  local label = (case.label or ""):lower()
  if label ~= "total" and label ~= "sum" then
    return false
  end
  for name, value in pairs(case) do
    if name == "size" or keys.by_name[name].group == "dimension" then
      local sum = 0
      for _, other in ipairs(earlier) do
        sum = sum + (other[name] or 0)
      end
      if value ~= sum or not earlier[2] then
        return false
      end
    end
  end
  return true
end

---Returns whether a line is blank, is a comment, or repeats the header.
---@param line bb.CsvLine
---@param header bb.CsvLine
---@return boolean
local function has_no_case(line, header)
  local joined = table.concat(line)
  if joined == "" or joined == table.concat(header) then
    return true
  elseif not line[1]:find "^#" or line[1]:find "^#%u[%u%d/]*[!?]$" or line[1] == "#N/A" then
    return false -- A spreadsheet's error, such as #DIV/0!, is a bad value and not a comment.
  elseif #line == 1 or line[1]:find "^#%s" then
    return true
  end
  -- A cell such as "#3" is a value if its column holds labels, or is left out.
  return key_named[normalized(header[1])] ~= "label" and not header[1]:find "^#"
end

---@param line bb.CsvLine
---@param names table<integer, string|false> The result of `columns_of`.
---@param separator string
---@param raise_at bb.RaiseAtCell
---@param known table<string, any>[] For each column, the values of the cells that it has had.
---@return table<string, any>
local function case_of(line, names, separator, raise_at, known)
  local case = {}
  for column = 1, #line do
    local name, cell = names[column], line[column]
    if cell ~= "" and name then
      if known[column][cell] == nil then
        local value, message = value_of(name, cell, separator == ",")
        if message then
          raise_at(line, column, message)
        end
        known[column][cell] = value
      end
      case[name] = known[column][cell]
    elseif cell ~= "" and name == nil then
      -- A first column without a heading may number the lines, as it does in a file from pandas.
      local is_line_number = column == 1 and cell:find "^%d+$"
      if not is_line_number then
        local hint = separator == "," and "; a number with a comma in it needs quotes" or ""
        raise_at(line, column, ("'%s' has no heading%s"):format(cell:sub(1, 60), hint))
      end
    end
  end
  return case
end

---Returns the cases in a CSV file.
---@param path string
---@return table<string, any>[]
function cases.read(path)
  if type(path) ~= "string" then
    core.usage_error "read_cases takes the path of a CSV file"
  end
  ---@type bb.RaiseAtCell
  local function raise_at(line, column, message)
    local location = ("%s, line %d, column %d: "):format(path, line.number, column)
    return core.usage_error(location .. text.printable(message:sub(1, 300)))
  end
  local content = content_of(path)
  if tunable_op.is_list(content) then
    return tunable_op.read(path, content)
  end
  local found = find_header(content)
  if path == "-" and content == "" then
    return core.usage_error(
      "stdin has no cases. With --keep-going or several libraries they are read more than once, "
        .. "so they must be in a file"
    )
  elseif not found then
    return core.usage_error(
      path .. " has no header: a line such as m,n,k must name its columns, with commas, "
        .. "semicolons or tabs between them"
    )
  end
  local header = found.line
  if header.error or #header > MAX_COLUMNS then
    raise_at(header, #header + 1, header.error or "there are more than 1000 columns")
  end
  local names = columns_of(header, raise_at)
  if count_cases(found.body, found.text) > values.MAX_CASES then
    core.usage_error(path .. " has more than a million cases, which is the limit; split it")
  end
  local list, known = {}, {}
  for column in pairs(names) do
    known[column] = {}
  end
  for line in parse.lines(found.body, found.separator) do
    if line.error then
      raise_at(line, #line + 1, line.error)
    end
    if not has_no_case(line, header) then
      local case = case_of(line, names, found.separator, raise_at, known)
      if is_total(case, list) then
        raise_at(line, 1, "this line looks like a total; remove it, or give it another name")
      elseif next(case) then
        -- A sweep starts its messages about this case with the location.
        local location = ("%s, line %d: "):format(path, line.number)
        list[#list + 1] = setmetatable(case, { location = location })
      end
    end
  end
  if not list[1] then
    core.usage_error(path .. " has a header, and no case under it")
  end
  return list
end

return cases
