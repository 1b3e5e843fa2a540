-- Splitting a spreadsheet's text into lines of cells.
local cells = {}

---@class bb.Line
---@field number integer in the file, where it starts
---@field mistake? string with the cell after its last
---@field [integer] string

---Reads a quoted cell, whose opening quote is just before `at`.
---@param content string
---@param at integer
---@return string? value
---@return integer after its closing quote
local function quoted(content, at)
  local quote = content:find('"', at, true)
  while quote and content:byte(quote + 1) == 34 do
    quote = content:find('"', quote + 2, true)
  end
  return quote and content:sub(at, quote - 1):gsub('""', '"'), (quote or #content) + 1
end

---@param cell string
---@return string
local function trimmed(cell)
  if cell:find("\u{A0}", 1, true) then
    cell = cell:gsub("\u{A0}", " ")
  end
  return cell:match "^%s*(.*%S)" or ""
end

---Gives each line in turn. Cells lose the spaces around them.
---@param content string with plain line ends
---@param separator string
---@return fun(): bb.Line?
function cells.lines(content, separator)
  local at, number, plain = 1, 1, "^([^\n" .. separator .. "]*)(.?)()"
  return function()
    if at > #content then
      return nil
    end
    local line = { number = number }
    repeat
      local inside, value = content:match('^ *"()', at), nil
      if inside then
        value, at = quoted(content, inside)
        number = number + select(2, (value or ""):gsub("\n", ""))
      end
      local rest, ending, after = content:match(plain, at)
      if inside and (not value or rest:find "%S") then
        line.mistake = line.mistake or value and "there is text after the closing quote"
          or "this quote is never closed"
      end
      line[#line + 1], at = not line.mistake and trimmed(value or rest) or nil, after
    until ending ~= separator
    number = number + 1
    return line
  end
end

return cells
