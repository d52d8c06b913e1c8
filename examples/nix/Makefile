PACKAGES := cublas cudnn_frontend nccl
CXXFLAGS += -std=c++17 $(shell pkg-config --cflags $(PACKAGES))
LDLIBS += $(shell pkg-config --libs $(PACKAGES))

app: kernel.o main.o
	$(CXX) $(LDFLAGS) $^ $(LDLIBS) -o $@

%.o: %.cu
	$(CUDACXX) -arch=sm_80 -c $< -o $@
