-- Reads the comments and the type annotations of blasbench's Lua source, for the reference page.
local annotations = {}

---What the comments before a function or a field say.
---@class bb.Described
---@field name string
---@field text string Its description, on one line.
---@field type? string The type of a field.
---@field parameters bb.Described[]

---@param path string
---@return string[]
function annotations.lines_of(path)
  local lines = {}
  for line in io.lines(path) do
    table.insert(lines, line)
  end
  return lines
end

---Splits a text into the type at its start, and the rest. A type has spaces only inside brackets,
---and in a function's list of results.
---@param text string
---@return string type
---@return string rest
local function split_type(text)
  local depth, has_results = 0, false
  for index = 1, #text do
    local character, before = text:sub(index, index), text:sub(index - 1, index - 1)
    if character:find "[({<%[]" then
      depth = depth + 1
    elseif character:find "[)}>%]]" then
      depth = depth - 1
    elseif character == " " and depth == 0 then
      has_results = has_results or before == ":"
      if not (before == ":" or (before == "," and has_results)) then
        return text:sub(1, index - 1), text:sub(index + 1)
      end
    end
  end
  return text, ""
end

---@param name string
---@param typed_text string A type, and then any description.
---@return bb.Described
local function typed(name, typed_text)
  local type, text = split_type(typed_text)
  return { name = name, type = type, text = text, parameters = {} }
end

---Reads the comments that end just before a line. They start after any earlier field or class. What
---they say of results is left out.
---@param lines string[]
---@param line_number integer
---@return bb.Described
function annotations.before(lines, line_number)
  local first = line_number
  while first > 1 and lines[first - 1]:find "^%s*%-%-%-" do
    if lines[first - 1]:find "@field" or lines[first - 1]:find "@class" then
      break
    end
    first = first - 1
  end
  local found = { name = "", text = "", parameters = {} }
  local current = found
  for index = first, line_number - 1 do
    local comment = lines[index]:match "%-%-%-%s*(.*)"
    local tag, rest = comment:match "^@(%a+) (.*)"
    if tag == "param" then
      current = typed(rest:match "(%S+) (.*)")
      table.insert(found.parameters, current)
    elseif tag == "return" then
      break
    elseif not tag then
      current.text = (current.text .. " " .. comment):gsub("^ ", "")
    end
  end
  return found
end

---Describes a function that is written in Lua. Its module's name must be its path under scripts/.
---@param work function
---@return bb.Described
function annotations.of_function(work)
  local info = debug.getinfo(work, "S")
  local module = info.short_src == "blasbench" and "blasbench.init" or info.short_src
  local lines = annotations.lines_of(("scripts/%s.lua"):format(module:gsub("%.", "/")))
  return annotations.before(lines, info.linedefined)
end

---Describes an entry "name = ..." of a table.
---@param path string
---@param name string
---@return bb.Described
function annotations.of_entry(path, name)
  local lines = annotations.lines_of(path)
  for index, line in ipairs(lines) do
    if line:find("^  " .. name .. " = ") then
      return annotations.before(lines, index)
    end
  end
  error(("%s has no entry %s"):format(path, name))
end

---Describes the public fields of a class, in their order.
---@param path string
---@param class string
---@return bb.Described[]
function annotations.of_class(path, class)
  local lines, fields, is_inside = annotations.lines_of(path), {}, false
  for index, line in ipairs(lines) do
    local name, rest = line:match "^%-%-%-@field (%S+) (.*)"
    if line:find "^%-%-%-@class" or not line:find "^%-%-%-" then
      is_inside = line:match "^%-%-%-@class ([%w.]+)" == class
    elseif is_inside and name and name ~= "private" and name ~= "package" then
      local field = typed(name, rest)
      field.text = (annotations.before(lines, index).text .. " " .. field.text):match "^%s*(.-)%s*$"
      table.insert(fields, field)
    end
  end
  assert(fields[1], ("%s has no class %s"):format(path, class))
  return fields
end

return annotations
