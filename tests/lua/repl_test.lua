-- Tests the interactive prompt, blasbench -i.
local bb = require "blasbench"
local lu = require "luaunit"
local support = require "support"

local function session(status, lines, more)
  local input = support.write(support.path ".txt", lines)
  return support.exits(status, ("-i --device cpu %s < %s"):format(more or "", input))
end

support.on_cpu("repl", {
  values_are_printed_readably = function()
    local output =
      session(0, '1 + 1, "a", nil\nt = { 1, "two", x = { y = 0.5 }, ["a b"] = true }\nt\n')
    lu.assertEquals(output, '2\ta\tnil\n{ 1, "two", ["a b"] = true, x = { y = 0.5 } }\n')
    lu.assertEquals(session(0, "{ 1,\n2 }\n1 +\n1"), "{ 1, 2 }\n2\n")
    output = session(0, 't = {} t.t = t\nt\nbb.range "1:1000"\nbb.device():buffer("f32", 3)')
    lu.assertStrContains(output, "{ t = { t = { t = { t = {...} } } } }\n")
    lu.assertStrContains(output, "(900 more)")
    lu.assertStrContains(output, "buffer of 3 f32 on device cpu")
  end,

  rows_are_tables_and_go_to_the_record = function()
    local path = support.path ".jsonl"
    local lines = 'bb.run { routine = "sdot",\n n = 9 }\nbb.sweep { routine = "sdot", n = {1, 2} }'
    lu.assertEquals(select(2, session(0, lines, "--out " .. path):gsub("time %(us%)", "")), 2)
    lu.assertEquals(support.column(bb.load(path), "n"), { 9, 1, 2 })
  end,

  an_error_ends_only_its_line = function()
    local output, errors =
      session(7, "x = 5\nerror 'no'\n= =\nfor i = 1, 2 do\nx = x + 1\nend\nx\nos.exit(7)\nx")
    lu.assertEquals(output, "7\n")
    lu.assertStrContains(errors, "(prompt):1: no\n(prompt):1: unexpected symbol")
  end,

  ctrl_c_ends_only_its_line_and_a_termination_ends_all = function()
    local spin = "io.popen('kill -%s $PPID'):close() while true do pcall(math.abs, 1) end\n'on'\n"
    local output, errors = session(0, spin:format "INT":rep(2))
    lu.assertEquals({ output, errors }, { "on\non\n", "\ninterrupted\n\ninterrupted\n" })
    lu.assertEquals(session(130, spin:format "TERM"), "")
  end,
})
