package main

func (b *bench) remote() []experiment {
	tools := []tool{ranktop, floor, hydra, openMPI, pdsh, clush}
	sixteen := job{hosts: labHosts(0, 16), perHost: 4}
	return []experiment{
		b.launch(row{"16 hosts, 4 of `true` each", seconds, []target{nearFloor(1.3), faster(2, openMPI)}}, sixteen, tools, 9),
		b.launch(row{"64 hosts, 1 each", seconds, []target{nearFloor(1.4), faster(2, openMPI)}}, job{hosts: labHosts(0, 64), perHost: 1}, tools, 5),
		b.crash(row{"one killed on 2 hosts, until all are dead", seconds, []target{faster(50, openMPI)}}, job{hosts: labHosts(0, 2), perHost: 2}, 3),
		{
			rows:  []row{{"restart on 16 hosts (floor: a new launch)", seconds, []target{faster(4, floor)}}},
			tools: []tool{ranktop, floor}, rounds: 9, hosts: 16,
			measure: func(t tool) ([]float64, error) {
				if t == floor {
					return one(b.untilAllRun(floor, sixteen))
				}
				return one(b.restart(t, sixteen))
			},
		},
	}
}
