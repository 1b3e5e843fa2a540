-- The source of a command, from which to start a script of one's own
local bb = require "blasbench"

local opt = bb.options { command = { "gemm", "the command to show", position = 1 } }

io.write(bb.preset(opt.command).source)
