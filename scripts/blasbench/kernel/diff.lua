-- Finds the difference between two lists of lines, by Myers's algorithm. As in his paper, x is a
-- position in the first list, y is one in the second, and a diagonal is a value of x - y.
local diff = {}

---Memory grows with the square of the edits. Beyond this many, all lines count as different.
local MAX_EDITS = 1500
local CONTEXT_LINES = 2

---Returns the furthest x on each diagonal, for each number of edits.
---@param a string[]
---@param b string[]
---@return table<integer, integer>[]? reach Nil if more than MAX_EDITS are needed.
local function search(a, b)
  local reach = { [-1] = { 0 } }
  for edits = 0, MAX_EDITS do
    local before, now = reach[edits - 1], {}
    reach[edits] = now
    for diagonal = -edits, edits, 2 do
      local x = math.max(before[diagonal + 1] or -1, (before[diagonal - 1] or -2) + 1)
      while a[x + 1] and a[x + 1] == b[x - diagonal + 1] do
        x = x + 1
      end
      now[diagonal] = x
      if x == #a and x - diagonal == #b then
        return reach
      end
    end
  end
  return nil
end

---@param a string[]
---@param b string[]
---@return table<integer, integer> y_of For each line of `a` that is kept, its position in `b`.
local function matches(a, b)
  local reach = search(a, b)
  if not reach then
    return {}
  end
  local y_of = {}
  local diagonal = #a - #b
  for edits = #reach, 0, -1 do
    local before = reach[edits - 1]
    local added, removed = before[diagonal + 1] or -1, (before[diagonal - 1] or -2) + 1
    for x = math.max(added, removed) + 1, reach[edits][diagonal] do
      y_of[x] = x - diagonal
    end
    diagonal = added >= removed and diagonal + 1 or diagonal - 1
  end
  return y_of
end

---@param lines string[]
---@param change fun(line: string): string
---@return string[]
local function mapped(lines, change)
  local changed = {}
  for index, line in ipairs(lines) do
    changed[index] = change(line)
  end
  return changed
end

---Returns the lines that differ, after "-" or "+", with some context. It is "" if none differs.
---@param old string[]
---@param new string[]
---@param normalize fun(line: string): string Lines are equal if it returns the same for both.
---@return string
function diff.lines(old, new, normalize)
  local y_of = matches(mapped(old, normalize), mapped(new, normalize))
  -- This match past the end of both lists makes the loop emit the last lines of `new`.
  y_of[#old + 1] = #new + 1
  local all = {}
  local y = 1
  for x = 1, #old + 1 do
    if y_of[x] then
      while y < y_of[x] do
        table.insert(all, "+ " .. new[y])
        y = y + 1
      end
      y = y + 1
    end
    if old[x] then
      table.insert(all, (y_of[x] and "  " or "- ") .. old[x])
    end
  end
  local shown, last = {}, 0
  for index, line in ipairs(all) do
    if not line:find "^ " then
      local first = math.max(last + 1, index - CONTEXT_LINES)
      if first > last + 1 then
        table.insert(shown, "  ...")
      end
      last = math.min(index + CONTEXT_LINES, #all)
      table.move(all, first, last, #shown + 1, shown)
    end
  end
  return table.concat(shown, "\n")
end

return diff
