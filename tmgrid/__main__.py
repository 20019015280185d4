from tmgrid.cli import main

raise SystemExit(main())
