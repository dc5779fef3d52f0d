- insert:
    - id: kenning
      name: kenning-dsh
