# The buffers of HDF5's datasets and attributes. A dataspace of 0 is H5S_ALL.
version: 1
contracts:
  - function: H5Dwrite
    parameters: &dataset dset_id, mem_type_id, mem_space_id, file_space_id, dxpl_id, buf
    reads:
      buf: &selected
        type: {hdf5: mem_type_id, memory: mem_space_id, file: "file_space_id ? file_space_id : dset_id"}
  - function: H5Dread
    parameters: *dataset
    writes: {buf: *selected}
  - function: H5Awrite
    parameters: attr_id, type_id, buf
    reads:
      buf: &whole
        type: {hdf5: type_id, memory: 0, file: attr_id}
  - function: H5Aread
    parameters: attr_id, type_id, buf
    writes: {buf: *whole}
