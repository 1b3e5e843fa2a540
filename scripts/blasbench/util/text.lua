-- Values as text for people. Nothing here depends on the locale.
local core = require "blasbench.core"

local text = {}

---A value in full.
---@param value any
---@return string
function text.of(value)
  return type(value) == "number" and core.number_text(value) or tostring(value)
end

---A number with so many digits after the point.
---@type fun(value: number, places: integer): string
text.fixed = core.number_text

---A number to so many significant digits, without an exponent.
---@param value number
---@param digits integer
---@return string
function text.rounded(value, digits)
  if value == 0 or value ~= value or math.abs(value) == math.huge then
    return text.of(value)
  end
  local before_point = math.floor(math.log(math.abs(value), 10)) + 1
  return core.number_text(value, math.min(math.max(digits - before_point, 0), 12))
end

---"1 card" or "2 cards".
---@param count integer
---@param noun string
---@return string
function text.counted(count, noun)
  return ("%s %s%s"):format(count, noun, count == 1 and "" or "s")
end

---Makes text valid UTF-8, by replacing the bytes that are not.
---@param value string
---@return string
function text.valid(value)
  local pieces, from = {}, 1
  while true do
    local length, bad = utf8.len(value, from)
    if length then
      return table.concat(pieces) .. value:sub(from)
    end
    pieces[#pieces + 1] = value:sub(from, bad - 1) .. "\u{FFFD}"
    from = bad + 1
  end
end

---Text that cannot break a line or command a terminal.
---@param value string
---@return string
function text.printable(value)
  if not value:find "[^ -~]" then
    return value
  end
  return (
    text.valid(value):gsub("[\0-\31\127]", function(control)
      return ("\\x%02x"):format(control:byte())
    end)
  )
end

local entities =
  { ["&"] = "&amp;", ["<"] = "&lt;", [">"] = "&gt;", ['"'] = "&quot;", ["'"] = "&#39;" }

---Printable text, or lines of it, that stays text in HTML and XML, in an attribute too.
---@param value string
---@return string
function text.markup(value)
  return (value:gsub("[&<>\"']", entities):gsub("\xEF\xBF[\xBE\xBF]", "\u{FFFD}"))
end

---Edits from one word to another, where swapping two neighbours is one.
---@param a string
---@param b string
---@return integer
local function distance(a, b)
  local rows = {}
  for i = 0, #a do
    rows[i] = { [0] = i }
    for j = 1, #b do
      local best = j
      if i > 0 then
        local change = a:byte(i) == b:byte(j) and 0 or 1
        best = math.min(rows[i - 1][j] + 1, rows[i][j - 1] + 1, rows[i - 1][j - 1] + change)
      end
      if i > 1 and j > 1 and a:byte(i) == b:byte(j - 1) and a:byte(i - 1) == b:byte(j) then
        best = math.min(best, rows[i - 2][j - 2] + 1)
      end
      rows[i][j] = best
    end
  end
  return rows[#a][#b]
end

---What other tools call things, where the nearest spelling would be the wrong word.
local our_words = { dtype = "type", precision = "type", tflops = "gflops" }

---"unknown WHAT 'WORD'", with the nearest known word if one is near, or else the advice.
---@param what string
---@param word any
---@param known string[]
---@param advice string
---@return string
function text.unknown(what, word, known, advice)
  word = text.printable(tostring(word):sub(1, 60))
  local nearest, least = nil, math.min(#word:gsub("^%-+", "") // 6 + 2, 4)
  local meant = word:lower():gsub("%a+", our_words)
  for _, candidate in ipairs(known) do
    local edits = distance(meant, candidate:lower())
    -- Of two that are equally near, a word is more often cut short than misspelt.
    local tied = nearest and edits == least and nearest:sub(1, #meant) ~= meant
    if edits < least or tied and candidate:sub(1, #meant) == meant then
      nearest, least = candidate, edits
    end
  end
  return ("unknown %s '%s'; %s"):format(
    what,
    word,
    nearest and "did you mean " .. nearest .. "?" or advice
  )
end

---A table's keys, in a fixed order.
---@param map table
---@return any[]
function text.sorted_keys(map)
  local keys = {}
  for key in pairs(map) do
    keys[#keys + 1] = key
  end
  table.sort(keys, function(a, b)
    return tostring(a) < tostring(b)
  end)
  return keys
end

---@param value string
---@return integer
local function width(value)
  return utf8.len(value) or #value
end

---Lines of cells, in aligned columns.
---@param lines string[][]
---@param to_right? table<integer, boolean> the columns to align on the right
---@return string
function text.columns(lines, to_right)
  local widths, out = {}, {}
  for _, cells in ipairs(lines) do
    for column, cell in ipairs(cells) do
      widths[column] = math.max(widths[column] or 0, width(cell))
    end
  end
  for index, cells in ipairs(lines) do
    local padded = {}
    for column, cell in ipairs(cells) do
      local space = (" "):rep(widths[column] - width(cell))
      padded[column] = to_right and to_right[column] and space .. cell or cell .. space
    end
    out[index] = table.concat(padded, "  "):match "^(.-) *$"
  end
  return table.concat(out, "\n")
end

return text
