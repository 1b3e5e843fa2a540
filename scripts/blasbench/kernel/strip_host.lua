-- Removes host code from a source, since NVRTC cannot compile it. Only declarations that no device
-- code depends on are removed.
local scan_source = require "blasbench.kernel.scan_source"

local strip_host = {}

local WORD = "[%a_][%w_]*"

---Returns whether code has __global__, __device__ or __constant__, directly or through a macro.
---@param code string
---@param macros table<string, string>
---@param seen table<string, boolean> The macros that have already been searched.
---@return boolean
local function has_device_qualifier(code, macros, seen)
  for word in code:gmatch(WORD) do
    if word:find "^__global" or word:find "^__device" or word:find "^__constant" then
      return true
    elseif macros[word] and not seen[word] then
      seen[word] = true
      if has_device_qualifier(macros[word], macros, seen) then
        return true
      end
    end
  end
  return false
end

---Returns whether a declaration may be device code.
---@param declaration bb.Declaration
---@param macros table<string, string>
---@return boolean
local function is_for_device(declaration, macros)
  if has_device_qualifier(declaration.code, macros, {}) then
    return true
  end
  -- A macro from a header may stand for __device__, or for a whole kernel.
  local macro = declaration.head:match "%f[%w_](%u[%u%d_]+)%s+[%w_]+[%s*&]+[%w_]"
  if not macro and declaration.is_function then
    macro = declaration.head:match "^%s*(%u[%u%d_]+)%s*$"
  end
  if macro and not macros[macro] then
    return true
  end
  -- Code calls an operator without naming it, so all are kept except those for streams.
  return declaration.name == "operator" and not declaration.head:find "stream"
end

---Collects the names that some code uses, including those in its macros.
---@param code string
---@param macros table<string, string>
---@param uses table<string, true|"called"> Receives "called" for a name that may be a function.
local function collect_uses(code, macros, uses)
  for before, word, after in code:gmatch("(&?)(" .. WORD .. ")%s*([(<]?)") do
    local is_new = not uses[word]
    if before ~= "" or after ~= "" then
      uses[word] = "called"
    elseif is_new then
      uses[word] = true
    end
    if is_new and macros[word] then
      collect_uses(macros[word], macros, uses)
    end
  end
end

---Returns the set of declarations that are device code, or that device code depends on.
---@param declarations bb.Declaration[]
---@param macros table<string, string>
---@return table<bb.Declaration, boolean>
local function needed_among(declarations, macros)
  local needed, uses = {}, {}
  repeat
    local has_grown = false
    for _, declaration in ipairs(declarations) do
      local use = uses[declaration.name]
      local is_used = use == "called" or (use and not declaration.is_function)
      if not needed[declaration] and (is_used or is_for_device(declaration, macros)) then
        needed[declaration] = true
        has_grown = true
        local code = declaration.code
        if declaration.is_function then
          -- A function's own name is not a use of it.
          code = code:gsub(declaration.name .. "%s*%(", "(", 1)
        end
        collect_uses(code, macros, uses)
      end
    end
  until not has_grown
  return needed
end

---Empties every line that is not part of a preprocessor directive.
---@param text string
---@return string
local function directives_of(text)
  local kept, continued = {}, false
  for line in text:gmatch "[^\n]*" do
    local is_directive = continued or line:find "^%s*#" ~= nil
    kept[#kept + 1] = is_directive and line or ""
    continued = is_directive and line:find "\\$" ~= nil
  end
  return table.concat(kept, "\n")
end

---Removes the host declarations that have errors, and the host functions that have the kernel's
---name. All lines keep their numbers.
---@param text string
---@param error_lines integer[]
---@param kernel_name string
---@param left_out bb.Declaration[] Receives the declarations that are removed.
---@return string
function strip_host.remove(text, error_lines, kernel_name, left_out)
  local declarations, macros = scan_source.declarations(text)
  local needed = needed_among(declarations, macros)
  local bare_name = kernel_name:match "^[^<]*"
  local pieces = {}
  local done = 0 -- The pieces cover the text up to this position.
  for _, declaration in ipairs(declarations) do
    local is_faulty = declaration.is_function and declaration.scope .. declaration.name == bare_name
    for _, line in ipairs(error_lines) do
      if line >= declaration.first_line and line <= declaration.last_line then
        is_faulty = true
      end
    end
    if is_faulty and (not needed[declaration] or declaration.code:find "^using%s+namespace") then
      pieces[#pieces + 1] = text:sub(done + 1, declaration.from - 1)
        .. directives_of(text:sub(declaration.from, declaration.to))
      done = declaration.to
      table.insert(left_out, declaration)
    end
  end
  return table.concat(pieces) .. text:sub(done + 1)
end

return strip_host
