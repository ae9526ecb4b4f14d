FROM python:3.14-slim
RUN --mount=target=/source,rw pip install --no-cache-dir --constraint /source/constraints.txt /source
RUN useradd --create-home forum-qe
USER forum-qe
WORKDIR /home/forum-qe
# Compiles the scoring kernels into the user's cache, so that a container starts quickly.
RUN qe demo >/dev/null
EXPOSE 8080
ENTRYPOINT ["qe"]
CMD ["serve", "--host", "0.0.0.0"]
